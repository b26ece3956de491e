"""Writing a node image as one tar: an OCI layout, with Docker's manifest.json beside it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from json import dumps
from pathlib import Path
from tarfile import DIRTYPE, REGTYPE
from typing import BinaryIO

from nodeimg.cache import atomic_write
from nodeimg.context import Context
from nodeimg.image.manifests import Documents, describe
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.image.pack import Parcel, pack
from nodeimg.oci.documents import OCI_INDEX, descriptor_json
from nodeimg.oci.model import Descriptor
from nodeimg.oci.reference import Reference
from nodeimg.oci.tar import END, Inode, header, padding

_CHUNK = 1 << 20


def write_archive(
    blueprints: Sequence[Blueprint],
    tags: Sequence[Reference],
    blob: BlobSource,
    path: Path,
    ctx: Context,
) -> str:
    """Gives the image's digest, which is the one that a push gives."""
    with atomic_write(path) as archive:
        layers = pack(blueprints, blob, ctx, lambda layer: layer.file())
        documents = describe(blueprints, layers)
        for folder in (b"blobs", b"blobs/sha256"):
            archive.write(header(folder, Inode(DIRTYPE, 0o755)))
        for name, data in _small_files(documents, layers[0], tags).items():
            archive.write(_header(name, len(data)) + data + padding(len(data)))
        distinct = {layer.descriptor.digest: layer for each in layers for layer in each}.values()
        total = sum(layer.descriptor.size for layer in distinct)
        with ctx.progress.task(f"Writing {path}", total) as advance:
            for layer in distinct:
                _copy(layer, archive, advance)
        archive.write(END)
    return documents.top.descriptor.digest


def _small_files(
    documents: Documents, layers: Sequence[Parcel], tags: Sequence[Reference]
) -> dict[str, bytes]:
    """manifest.json, which Docker's classic store reads, can give a tag to one platform only."""
    entries = [
        {
            **descriptor_json(documents.top.descriptor),
            "annotations": {
                "io.containerd.image.name": str(tag),
                "org.opencontainers.image.ref.name": tag.tag,
            },
        }
        for tag in tags
    ]
    classic = {
        "Config": _name(documents.configs[0].descriptor),
        "RepoTags": [str(tag) for tag in tags],
        "Layers": [_name(layer.descriptor) for layer in layers],
    }
    listings = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries},
        "manifest.json": [classic],
    }
    blobs = (documents.top, *documents.manifests, *documents.configs)
    return {
        **{name: dumps(value).encode() for name, value in listings.items()},
        **{_name(document.descriptor): document.data for document in blobs},
    }


def _copy(layer: Parcel, archive: BinaryIO, advance: Callable[[int], None]) -> None:
    archive.write(_header(_name(layer.descriptor), layer.descriptor.size))
    with layer.file().open("rb") as file:
        while chunk := file.read(_CHUNK):
            advance(archive.write(chunk))
    archive.write(padding(layer.descriptor.size))


def _header(name: str, size: int) -> bytes:
    return header(name.encode(), Inode(REGTYPE, 0o644, size=size))


def _name(blob: Descriptor) -> str:
    return f"blobs/{blob.digest.replace(':', '/')}"
