"""The OCI layout from which containerd learns images' names, manifests and configs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodeimg.oci.layout import Files, layout_files
from nodeimg.oci.model import Descriptor, Image, JsonBlob, Platform
from nodeimg.support.reference import Reference


def layout(images: Sequence[Image], layers: Iterable[tuple[Descriptor, Path]] = ()) -> Files:
    """With only the given layers. Where two images claim a name, the first has it."""
    records: dict[Reference, Descriptor] = {}
    documents: set[JsonBlob] = set()
    for image in images:
        target = _target(image)
        documents |= {target, image.manifest, image.config}
        for name in _names(image.reference):
            records.setdefault(name, target.descriptor)
    return layout_files(records.items(), documents, layers)


def as_named(images: Mapping[Reference, Image]) -> list[Image]:
    """From the input's names: one with a tag and a digest must not answer for the tag alone."""
    return [
        replace(image, reference=replace(name, tag=None)) if name.digest else image
        for name, image in images.items()
    ]


def record_target(image: Image) -> Descriptor:
    """What the image's names point to in containerd."""
    return _target(image).descriptor


def record_names(images: Iterable[Image]) -> list[str]:
    """What containerd calls the images once it has imported their layout."""
    return list(dict.fromkeys(str(name) for image in images for name in _names(image.reference)))


def _names(reference: Reference) -> Iterator[Reference]:
    """CRI drops the tag of `name:tag@digest` before it looks for a record."""
    if reference.tag:
        yield replace(reference, digest=None)
    if reference.digest:
        yield replace(reference, tag=None)


def _target(image: Image) -> JsonBlob:
    """The index, unless containerd would look in it for a manifest other than the one we hold.

    The import would then fail. A record's name need not match its target, so pods cannot tell.
    """
    if not image.index:
        return image.manifest
    architecture = image.platform.architecture
    followed = [
        (entry.get("digest"), _variant(entry["platform"]) if entry.get("platform") else "any")
        for entry in json.loads(image.index.data)["manifests"]
        if not entry.get("platform") or _is_linux_on(architecture, entry["platform"])
    ]
    return image.index if followed == [(image.manifest.descriptor.digest, None)] else image.manifest


def _is_linux_on(architecture: str, platform: dict[str, Any]) -> bool:
    return (platform.get("os"), platform.get("architecture")) == ("linux", architecture)


def _variant(platform: dict[str, Any]) -> str | None:
    return Platform.of(platform["architecture"], platform.get("variant")).variant
