"""Putting blobs and manifests into one repository."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodeimg.oci.auth import Scopes, scope
from nodeimg.oci.model import Descriptor, JsonBlob
from nodeimg.oci.registry import ACCEPT_MANIFESTS
from nodeimg.oci.session import Body, Session
from nodeimg.support.errors import Unavailable
from nodeimg.support.net import Reply, Transient, retrying
from nodeimg.support.net.client import resolve_location
from nodeimg.support.net.urls import with_query
from nodeimg.support.progress import Progress

_CHUNK = 1 << 20
# The upload was lost, or its bytes were changed on the way.
_WORTH_ANOTHER_UPLOAD = (400, 404, 416)


@dataclass(frozen=True)
class Uploader:
    session: Session
    repository: str
    progress: Progress

    def blob(
        self, name: str, blob: Descriptor, file: Callable[[], Path], mount_from: str | None = None
    ) -> None:
        """Calls `file` only if the repository neither has the blob nor can mount it."""

        def attempt() -> None:
            if self._send("HEAD", f"{self.repository}/blobs/{blob.digest}").status == 200:
                return
            if mount_from and self._mount(blob, mount_from):
                return
            self._upload(name, blob, file)

        retrying(attempt)

    def manifest(self, manifest: JsonBlob, tag: str | None = None) -> None:
        digest, media_type = manifest.descriptor.digest, manifest.descriptor.media_type
        path = f"{self.repository}/manifests/{tag or digest}"
        # A registry with immutable tags may refuse even the same content again.
        held = self.session.fetch("HEAD", path, self._scopes, ACCEPT_MANIFESTS)
        if held.status == 200 and held.headers.get("docker-content-digest") == digest:
            return
        headers = {"Content-Type": media_type}
        reply = self.session.fetch("PUT", path, self._scopes, headers, manifest.data)
        if reply.status not in (200, 201):
            raise self._refusal(reply, f":{tag}" if tag else "")
        if (stored := reply.headers.get("docker-content-digest", digest)) != digest:
            raise Unavailable(f"{self.session.registry} stored the manifest {digest} as {stored}")

    @property
    def _scopes(self) -> Scopes:
        return (scope(self.repository, "pull,push"),)

    def _mount(self, blob: Descriptor, source: str) -> bool:
        """Registries decline in many ways, and an upload serves after any of them."""
        query = {"mount": blob.digest, "from": source}
        path = with_query(f"{self.repository}/blobs/uploads/", query)
        with suppress(Unavailable):
            return self.session.fetch("POST", path, (*self._scopes, scope(source))).status == 201
        return False

    def _upload(self, name: str, blob: Descriptor, file: Callable[[], Path]) -> None:
        """One POST and one PUT, as containerd does: no chunk size suits every registry."""
        path = file()
        started = self._send("POST", f"{self.repository}/blobs/uploads/")
        if started.status != 202 or "location" not in started.headers:
            raise self._refusal(started)
        location = resolve_location(started.url, started.headers["location"])
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(blob.size)}
        with self.progress.task(f"Uploading {name}", blob.size) as advance:
            url = with_query(location, {"digest": blob.digest})
            reply = self._send("PUT", url, headers, lambda: _chunks(path, advance))
            if reply.status in _WORTH_ANOTHER_UPLOAD:
                raise Transient(self._refusal(reply).problems[0].message, attempts=3)
            if reply.status not in (200, 201, 204):
                raise self._refusal(reply)

    def _send(
        self, method: str, target: str, headers: Mapping[str, str] | None = None, body: Body = None
    ) -> Reply:
        with self.session.open(method, target, self._scopes, headers, body) as stream:
            return stream.read()

    def _refusal(self, reply: Reply, tag: str = "") -> Unavailable:
        where = f"{self.session.registry}/{self.repository}{tag}"
        return self.session.refusal(f"push to {where}", self.repository, reply)


def _chunks(path: Path, advance: Callable[[int], None]) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk
            advance(len(chunk))
