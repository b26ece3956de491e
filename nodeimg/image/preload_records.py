"""The archive from which containerd learns the preloaded images' names, manifests and configs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from nodeimg.oci.documents import descriptor_json
from nodeimg.oci.model import Document, Image
from nodeimg.oci.tar import File, archive
from nodeimg.support.reference import Reference

_BASELINE_VARIANTS = {("amd64", "v1"), ("arm64", "v8"), ("arm64", "8")}


def records_archive(images: Sequence[Image]) -> bytes:
    """An OCI layout without layers. Where two images claim a name, the first has it."""
    records: dict[str, Document] = {}
    documents: set[Document] = set()
    for image in images:
        target = _target(image)
        documents |= {target, image.manifest, image.config}
        for name in _names(image.reference):
            records.setdefault(name, target)
    entries = [
        {**descriptor_json(target.descriptor), "annotations": {"io.containerd.image.name": name}}
        for name, target in records.items()
    ]
    return archive(
        [
            File("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
            File("index.json", json.dumps({"schemaVersion": 2, "manifests": entries}).encode()),
            *(File(d.descriptor.layout_path, d.data) for d in documents),
        ]
    )


def _names(reference: Reference) -> Iterator[str]:
    """CRI drops the tag of `name:tag@digest` before it looks for a record."""
    if reference.tag:
        yield f"{reference.name}:{reference.tag}"
    if reference.digest:
        yield f"{reference.name}@{reference.digest}"


def _target(image: Image) -> Document:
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
    return image.index if followed == [(image.manifest.descriptor.digest, "")] else image.manifest


def _is_linux_on(architecture: str, platform: dict[str, Any]) -> bool:
    return (platform.get("os"), platform.get("architecture")) == ("linux", architecture)


def _variant(platform: dict[str, Any]) -> str:
    variant: str = platform.get("variant") or ""
    return "" if (platform["architecture"], variant) in _BASELINE_VARIANTS else variant
