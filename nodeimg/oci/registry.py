"""Pulling from registries into the cache."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path

from nodeimg.oci.auth import scope
from nodeimg.oci.documents import DIGEST, MANIFEST_TYPES, read_image
from nodeimg.oci.model import Descriptor, Image, Platform
from nodeimg.oci.session import Session
from nodeimg.support.cache import BlobWriter, digest_of
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError
from nodeimg.support.net import Transient, retrying
from nodeimg.support.net.client import MAX_BODY
from nodeimg.support.reference import Reference

ACCEPT_MANIFESTS = {"Accept": ", ".join(MANIFEST_TYPES)}


class Registries:
    """Safe to use from any thread. What is in the cache costs no request."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()

    def session(self, registry: str) -> Session:
        with self._lock:
            if registry not in self._sessions:
                self._sessions[registry] = Session(registry, self._ctx.http, self._ctx.progress)
            return self._sessions[registry]

    def resolve(self, reference: Reference) -> str:
        """The digest that the reference names now; offline, the one that it named last."""

        def look_up() -> str:
            self._ctx.http.require_online(str(reference))
            return self._head(reference) or self._download_tag(reference)

        return reference.digest or self._ctx.latest(("tag", str(reference)), look_up)

    def serves(self, reference: Reference) -> bool:
        """Whether the repository has the manifest now, whatever the cache holds."""
        self._ctx.http.require_online(str(reference))
        return self._head(reference) is not None

    def image(
        self, reference: Reference, platform: Platform, *, any_platform: bool = False
    ) -> Image:
        """One platform of a reference that has a digest."""

        def config(descriptor: Descriptor) -> bytes:
            if descriptor.size > MAX_BODY:
                raise NodeimgError(f"{reference} has a config of over {MAX_BODY >> 20} MiB")
            return self._document(reference, "blobs", descriptor.digest)

        return read_image(
            reference,
            platform,
            lambda digest: self._document(reference, "manifests", digest),
            config,
            any_platform=any_platform,
        )

    def blob(self, image: Image, descriptor: Descriptor) -> Path:
        """A layer, as the registry stores it. An interrupted download goes on where it stopped."""
        cache, reference = self._ctx.cache, image.reference
        with cache.locked(("download", descriptor.digest)):
            if blob := cache.verify(descriptor.digest):
                return blob.path
            self._ctx.http.require_online(f"a layer of {reference}")
            title = f"Downloading {reference.name} {descriptor.digest[7:19]}"
            with (
                self._ctx.progress.task(title, descriptor.size) as advance,
                cache.resume(descriptor.digest) as writer,
            ):
                advance(writer.size)
                retrying(
                    lambda: self._download(reference, descriptor, writer, advance),
                    done=lambda: writer.size,
                )
                return writer.commit().path

    def _head(self, reference: Reference) -> str | None:
        """Docker Hub counts a GET against its rate limit, but not a HEAD."""
        reply = self.session(reference.registry).fetch(
            "HEAD",
            f"{reference.repository}/manifests/{reference.digest or reference.tag}",
            (scope(reference.repository),),
            ACCEPT_MANIFESTS,
        )
        digest = reply.headers.get("docker-content-digest", "")
        return digest if reply.status == 200 and DIGEST.fullmatch(digest) else None

    def _download_tag(self, reference: Reference) -> str:
        data = self._get(reference, f"manifests/{reference.tag}")
        if not data.lstrip().startswith(b"{"):
            raise NodeimgError(
                f"cannot pull {reference}: {reference.registry} does not answer as a registry",
                "Check the host name, and whether a proxy or a login page is in the way.",
            )
        return self._ctx.cache.put(data).digest

    def _document(self, reference: Reference, kind: str, digest: str) -> bytes:
        cache = self._ctx.cache
        if (data := cache.read(digest)) is not None:
            return data
        self._ctx.http.require_online(str(reference))
        for _ in range(2):
            if digest_of(data := self._get(reference, f"{kind}/{digest}")) == digest:
                cache.put(data)
                return data
        raise _corrupt(reference, digest)

    def _get(self, reference: Reference, path: str) -> bytes:
        session, repository = self.session(reference.registry), reference.repository
        reply = session.fetch("GET", f"{repository}/{path}", (scope(repository),), ACCEPT_MANIFESTS)
        if reply.status != 200:
            raise session.refusal(f"pull {reference}", reply)
        return reply.body

    def _download(
        self,
        reference: Reference,
        descriptor: Descriptor,
        writer: BlobWriter,
        advance: Callable[[int], None],
    ) -> None:
        def restart() -> None:
            advance(-writer.size)
            writer.restart()

        session, repository = self.session(reference.registry), reference.repository
        if writer.size < descriptor.size:
            path = f"{repository}/blobs/{descriptor.digest}"
            headers = {"Range": f"bytes={writer.size}-"} if writer.size else {}
            with session.open("GET", path, (scope(repository),), headers) as stream:
                if stream.status not in (200, 206, 416):
                    raise session.refusal(f"pull a layer of {reference}", stream.read())
                if stream.status != 206:
                    restart()
                for chunk in stream.chunks:
                    advance(writer.write(chunk))
                    if writer.size > descriptor.size:
                        break
            if writer.size < descriptor.size and stream.status != 416:
                raise Transient(f"cannot pull {reference}: {descriptor.digest} arrives cut short")
        if writer.digest != descriptor.digest:
            restart()
            raise _corrupt(reference, descriptor.digest)


def _corrupt(reference: Reference, digest: str) -> Transient:
    return Transient(
        f"cannot pull {reference}: what arrives for {digest} has another digest",
        "The registry, or a proxy on the way, serves corrupt content.",
        attempts=3,
    )
