"""Pulling from registries into the cache."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from nodeimg.oci.auth import scope
from nodeimg.oci.documents import DIGEST, MANIFEST_TYPES, read_image
from nodeimg.oci.engine import Engine
from nodeimg.oci.mirrors import named_mirrors
from nodeimg.oci.model import Descriptor, Image, Platform
from nodeimg.oci.session import Session
from nodeimg.support.cache import BlobWriter, digest_of
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError, Problem, Unavailable
from nodeimg.support.net import Reply, Transient, retrying
from nodeimg.support.net.client import MAX_BODY, host_of
from nodeimg.support.net.urls import is_loopback
from nodeimg.support.reference import Reference

T = TypeVar("T")

ACCEPT_MANIFESTS = {"Accept": ", ".join(MANIFEST_TYPES)}


class Registries:
    """Safe to use from any thread. What is in the cache costs no request.

    The engine, if there is one, lends its mirrors and its list of registries without TLS.
    """

    def __init__(self, ctx: Context, engine: Engine | None = None) -> None:
        self._ctx, self._engine = ctx, engine or Engine()
        self._sessions: dict[str, Session] = {}
        self._plain_mirrors: set[str] = set()
        self._last_source: dict[str, str] = {}

    def session(self, registry: str) -> Session:
        def may_be_plain() -> bool:
            return registry in self._plain_mirrors or self._engine.allows_plain_http(registry)

        new = Session(registry, self._ctx.http, self._ctx.progress, may_be_plain)
        return self._sessions.setdefault(registry, new)

    def pull(
        self,
        reference: Reference,
        attempt: Callable[[Reference], T],
        *,
        through_engine: bool = False,
    ) -> T:
        """What `attempt` gives for the first copy that works: a mirror's, or the original.

        The engine knows its own mirrors, so a pull `through_engine` leaves those out.
        """
        self._ctx.http.require_online(str(reference))
        mirrors = list(named_mirrors(reference.registry))
        if not (mirrors or through_engine or is_loopback(host_of(f"https://{reference.registry}"))):
            mirrors = self._engine.mirrors(reference.registry)
        self._plain_mirrors.update(mirror.host for mirror in mirrors if mirror.plain_http)
        copies = [*(mirror.copy_of(reference) for mirror in mirrors), reference]
        # A mirror that is down must not hold up each layer again.
        copies.sort(key=lambda copy: copy.name != self._last_source.get(reference.name))
        problems: list[Problem] = []
        for copy in copies:
            try:
                result = attempt(copy)
            except NodeimgError as error:
                if not mirrors:
                    raise
                problems += error.problems
            else:
                self._last_source[reference.name] = copy.name
                return result
        failure = Unavailable(f"cannot pull {reference}")
        failure.problems = tuple(problems)
        raise failure

    def resolve(self, reference: Reference) -> str:
        """The digest that the reference names now; offline, the one that it named last."""

        def look_up() -> str:
            return self.pull(reference, lambda copy: self._head(copy) or self._download_tag(copy))

        return reference.digest or self._ctx.latest(("tag", str(reference)), look_up)

    def serves(self, reference: Reference) -> bool:
        """Whether the repository has the manifest now, whatever the cache holds."""

        def require(copy: Reference) -> None:
            if not self._head(copy):
                raise Unavailable(f"there is no {copy}")

        with suppress(Unavailable):
            self.pull(reference, require)
            return True
        return False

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

                def download(copy: Reference) -> None:
                    retrying(
                        lambda: self._download(copy, descriptor, writer, advance),
                        done=lambda: writer.size,
                    )

                self.pull(reference, download)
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

        def download(copy: Reference) -> bytes:
            for _ in range(2):
                if digest_of(data := self._get(copy, f"{kind}/{digest}")) == digest:
                    return data
            raise _corrupt(copy, digest)

        cache.put(data := self.pull(reference, download))
        return data

    def _get(self, reference: Reference, path: str) -> bytes:
        session, repository = self.session(reference.registry), reference.repository
        reply = session.fetch("GET", f"{repository}/{path}", (scope(repository),), ACCEPT_MANIFESTS)
        if reply.status != 200:
            raise self._refusal(f"pull {reference}", reference, reply)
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
                    raise self._refusal(f"pull a layer of {reference}", reference, stream.read())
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

    def _refusal(self, doing: str, reference: Reference, reply: Reply) -> Unavailable:
        error = self.session(reference.registry).refusal(doing, reference.repository, reply)
        if reply.status == 404 and reference.digest:
            name, lock = str(replace(reference, digest=None)), self._ctx.lock
            remedy = "Check the name and the digest."
            if reference.digest in (lock.pinned("images", name), lock.pinned("bases", name)):
                remedy = (
                    f"The pinned digest is gone from there. Run `nodeimg lock --update {name}`."
                )
            return Unavailable(error.problems[0].message, remedy)
        return error


def _corrupt(reference: Reference, digest: str) -> Transient:
    return Transient(
        f"cannot pull {reference}: what arrives for {digest} has another digest",
        "The registry, or a proxy on the way, serves corrupt content.",
        attempts=3,
    )
