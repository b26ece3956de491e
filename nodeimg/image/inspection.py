"""Finding a node image's record in the engine or a registry, without its layers."""

from __future__ import annotations

import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from nodeimg.image.record import OCI_PREFIX, Record, read_record
from nodeimg.oci.engine import Engine
from nodeimg.oci.model import Platform
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference

_IMAGE_ID = re.compile(r"(sha256:)?[0-9a-f]{12,64}")
_REGISTRY_SECONDS = 5


@dataclass(frozen=True)
class Inspection:
    """`digest` is the registry's, or the image's ID in the engine."""

    reference: Reference
    source: Literal["engine", "registry"]
    digest: str
    created: str
    record: Record


def inspect_image(
    name: str, platform: Platform, ctx: Context, *, exact: bool, remote: bool
) -> Inspection:
    """The engine's image, which is the one that kind would boot, or else the registry's.

    Unless `exact`, another platform will do when the image lacks `platform`.
    """
    reference, held = Reference.parse(name), None
    if not remote:
        with suppress(Unavailable):
            held = Engine().inspect(name)
    # Docker's containerd store has no details of an image whose pull skipped some blobs.
    if held and held.get("Os") and (not exact or held["Architecture"] == platform.architecture):
        return _found(reference, "engine", held["Id"], held["Config"].get("Labels") or {})
    if _IMAGE_ID.fullmatch(name):
        raise Unavailable(f"the engine has no image with the ID {name}")

    from nodeimg.oci.registry import Registries

    registries = Registries(ctx)
    digest = registries.resolve(reference)
    image = registries.image(replace(reference, digest=digest), platform, any_platform=not exact)
    return _found(reference, "registry", digest, image.labels)


@dataclass(frozen=True)
class EngineCopy:
    """The image that the engine holds under a name.

    `differs_from` is the digest that the name has in its registry, if that is another image.
    """

    id: str
    differs_from: str | None = None


def engine_copy(name: str, engine: Engine, ctx: Context) -> EngineCopy | None:
    """None if the engine has no such image. A registry that does not answer soon is passed over."""
    if not (held := engine.inspect(name)):
        return None
    reference = Reference.parse(name)
    if reference.digest or _IMAGE_ID.fullmatch(name) or ctx.http.offline:
        return EngineCopy(held["Id"])
    differing: list[str] = []

    def compare() -> None:
        from nodeimg.oci.registry import Registries

        registries = Registries(replace(ctx, progress=Progress()), engine)
        platform = Platform.of(held.get("Architecture", ""), held.get("Variant"))
        with suppress(NodeimgError):
            exact = replace(reference, digest=(digest := registries.resolve(reference)))
            image = registries.image(exact, platform, any_platform=True)
            ids = (digest, image.manifest.descriptor.digest, image.config.descriptor.digest)
            if held["Id"] not in ids:
                differing.append(digest)

    # A daemon, so that a silent registry does not keep the program from ending either.
    (asking := threading.Thread(target=compare, daemon=True)).start()
    asking.join(_REGISTRY_SECONDS)
    return EngineCopy(held["Id"], *differing)


def _found(
    reference: Reference, source: Literal["engine", "registry"], digest: str, labels: dict[str, str]
) -> Inspection:
    record = read_record(str(reference), labels)
    return Inspection(reference, source, digest, labels.get(f"{OCI_PREFIX}created", ""), record)
