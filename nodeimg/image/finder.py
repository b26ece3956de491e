"""Deciding where each of the addons' images comes from: an archive, the engine or a registry."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from nodeimg.bundle.model import ImageUse
from nodeimg.config.model import ImageOptions
from nodeimg.oci.engine import Engine, Json, NoEngine
from nodeimg.oci.model import Image, Platform
from nodeimg.oci.registry import Registries
from nodeimg.oci.saved import Archive, from_engine
from nodeimg.support.context import Context
from nodeimg.support.disk import shown
from nodeimg.support.errors import Location, NodeimgError, Unavailable
from nodeimg.support.reference import Reference, reference_of


class ImageFinder:
    """Only what comes from a registry is pinned: the project's own images change with each commit.

    `places` has the distinct images, each with the first place that names it.
    """

    def __init__(
        self,
        options: ImageOptions,
        uses: Sequence[ImageUse],
        registries: Registries,
        engine: Engine,
        ctx: Context,
    ) -> None:
        self._options, self._registries, self._engine, self._ctx = options, registries, engine, ctx
        self._uses = uses
        self.places: dict[Reference, Location | None] = {}
        for use in uses:
            self.places.setdefault(Reference.parse(use.image), use.at)
        self._never_pulled = {Reference.parse(use.image) for use in uses if use.never_pulled}
        self._never_pulled -= set(map(Reference.parse, options.extra))
        self._archived = _read_archives(options, ctx)

    def wanted_on(self, platform: Platform) -> list[Reference]:
        """What pods can run there, then the rest of the archives' images."""
        usable = (use for use in self._uses if use.only_on in (None, platform.architecture))
        names = [Reference.parse(use.image) for use in usable]
        return list(dict.fromkeys([*names, *(n for n in self._archived if n not in self.places)]))

    def find(self, name: Reference, platform: Platform) -> Image:
        if archived := self._in_archive(name):
            return self._archived[archived].image(archived, platform)
        if held := self._in_engine(name):
            return from_engine(name, held, platform, self._engine, self._ctx)
        exact = self.pin(name) or replace(name, digest=self._resolve(name))
        return self._registries.image(exact, platform)

    def pin(self, name: Reference) -> Reference | None:
        """The name with its digest from the lock. None for an image that is never pinned."""
        if self._in_archive(name) or self._engine_reason(name) or self._is_from_command_line(name):
            return None
        digest = name.digest or self._ctx.lock.pin("images", str(name), lambda: self._resolve(name))
        return replace(name, digest=digest)

    def _in_archive(self, name: Reference) -> Reference | None:
        """The name under which an archive has the image."""
        if not name.digest or name in self._archived:
            return name if name in self._archived else None
        same = (n for n, archive in self._archived.items() if archive.digests[n] == name.digest)
        return next(same, None)

    def _in_engine(self, name: Reference) -> Json | None:
        if not (reason := self._engine_reason(name)):
            held = self._is_from_command_line(name) and self._inspect_if_possible(name)
            return held or None
        why, way_out = reason
        try:
            held = self._engine.inspect(str(name))
        except NoEngine as error:
            remedy = f"Start Docker or set DOCKER_HOST: {name} is taken from the engine, as {why}."
            raise Unavailable(error.problems[0].message, remedy) from error
        if held is None:
            message = f"the engine has no image {name}, and {why}"
            raise NodeimgError(message, f"Build it first. To take the registry's, {way_out}.")
        return held

    def _engine_reason(self, name: Reference) -> tuple[str, str] | None:
        """Why the image must come from the engine, and how the user can change that."""
        for entry in self._options.local:
            listed = reference_of(entry)
            if name == listed if listed else name.matches([entry]):
                return f"`images.local` has {entry}", "remove that entry"
        # A digest names the same image wherever it comes from.
        if name in self._never_pulled and not name.digest:
            return "a pod's imagePullPolicy for it is Never", "list it under `images.extra`"
        return None

    def _is_from_command_line(self, name: Reference) -> bool:
        return name.matches(self._options.from_command_line)

    def _inspect_if_possible(self, name: Reference) -> Json | None:
        with suppress(Unavailable):
            return self._engine.inspect(str(name))
        return None

    def _resolve(self, name: Reference) -> str:
        try:
            return self._registries.resolve(name)
        except Unavailable as error:
            if self._inspect_if_possible(name):
                remedy = "The engine has it: list it under `images.local` to take that one."
                error.problems = (replace(error.problems[0], remedy=remedy),)
            raise


def _read_archives(options: ImageOptions, ctx: Context) -> dict[Reference, Archive]:
    found: dict[Reference, Archive] = {}
    for archive in (Archive(path, ctx) for path in options.archives):
        for name, digest in archive.digests.items():
            if (other := found.setdefault(name, archive)).digests[name] != digest:
                raise NodeimgError(
                    f"{shown(other.path)} and {shown(archive.path)} differ on {name}",
                    "List only one of them under `images.local`.",
                )
    return found
