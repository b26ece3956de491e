"""Finding the node image to build on, in its registry or in the engine."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from nodeimg.image.record import RECORD_LABEL
from nodeimg.oci.engine import Engine, Json
from nodeimg.oci.model import Image, Platform
from nodeimg.oci.registry import Registries
from nodeimg.oci.saved import from_engine
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.reference import Reference


@dataclass(frozen=True)
class FoundBase:
    """`name` is for a Dockerfile's FROM. `engine_id` is set for a base taken from the engine."""

    image: Image
    name: Reference
    engine_id: str | None = None


class Bases:
    """A pin decides. Without one, an image built in the engine comes before the registry's."""

    def __init__(self, ctx: Context, registries: Registries, engine: Engine) -> None:
        self._ctx, self._registries, self._engine = ctx, registries, engine
        self._found: dict[tuple[str, Platform], FoundBase] = {}

    def find(self, name: str, platform: Platform) -> FoundBase:
        if (name, platform) not in self._found:
            found = self._look_up(Reference.parse(name), platform)
            _refuse_nodeimg_image(name, found.image)
            self._found[name, platform] = found
        return self._found[name, platform]

    def pin(self, reference: Reference) -> Reference:
        digest = self._ctx.lock.pin(
            "bases", str(reference), lambda: reference.digest or self._registries.resolve(reference)
        )
        return replace(reference, digest=digest)

    def _look_up(self, reference: Reference, platform: Platform) -> FoundBase:
        pinned = reference.digest or str(reference) in self._ctx.lock.keys("bases")
        held = None if pinned else self._in_engine(reference)
        if held and not self._was_pulled(reference, held):
            return self._from_engine(reference, held, platform)
        reference = self.pin(reference)
        try:
            image = self._registries.image(reference, platform)
        except Unavailable as error:
            if not (held := self._in_engine(reference)):
                raise
            self._explain(error)
        else:
            # The index's digest would give each machine its own architecture.
            return FoundBase(image, replace(reference, digest=image.manifest.descriptor.digest))
        return self._from_engine(reference, held, platform)

    def _was_pulled(self, reference: Reference, held: Json) -> bool:
        """Only the registry can tell: the containerd store and podman give any image a digest."""
        listed = map(Reference.parse, held.get("RepoDigests") or ())
        copies = [copy for copy in listed if copy.name == reference.name]
        if copies and self._ctx.lock.locked and self._ctx.http.offline:
            return True  # It may have been, and then it needs a pin.
        try:
            return any(
                copy.digest == self._registries.resolve(reference) or self._registries.serves(copy)
                for copy in copies
            )
        except NodeimgError as error:
            self._explain(error)
            return False

    def _from_engine(self, reference: Reference, held: Json, platform: Platform) -> FoundBase:
        image = from_engine(reference, held, platform, self._engine, self._ctx)
        return FoundBase(image, reference, held["Id"])

    def _explain(self, error: NodeimgError) -> None:
        self._ctx.progress.note(f"Taking the base from the engine: {error.problems[0].message}")

    def _in_engine(self, reference: Reference) -> Json | None:
        name = replace(reference, tag=None) if reference.digest else reference
        with suppress(Unavailable):
            return self._engine.inspect(str(name))
        return None


def _refuse_nodeimg_image(name: str, image: Image) -> None:
    if RECORD_LABEL in image.labels:
        raise NodeimgError(
            f"the base {name} was itself built by nodeimg, and its addons would be lost",
            "Build on a plain node image, and take in the other addons.yaml with `extends`.",
        )
