"""Finding a node image's record in the engine or a registry, without its layers."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from nodeimg.image.record import OCI_PREFIX, Record, read_record
from nodeimg.oci.engine import Engine
from nodeimg.oci.model import Platform
from nodeimg.support.context import Context
from nodeimg.support.errors import Unavailable
from nodeimg.support.reference import Reference

_IMAGE_ID = re.compile(r"(sha256:)?[0-9a-f]{12,64}")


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


def _found(
    reference: Reference, source: Literal["engine", "registry"], digest: str, labels: dict[str, str]
) -> Inspection:
    record = read_record(str(reference), labels)
    return Inspection(reference, source, digest, labels.get(f"{OCI_PREFIX}created", ""), record)
