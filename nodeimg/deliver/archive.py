"""A node image as one tar: an OCI layout, with Docker's manifest.json beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from json import dumps
from pathlib import Path
from tarfile import REGTYPE

from nodeimg.deliver.manifests import Documents, describe
from nodeimg.deliver.pack import PackedLayer, pack
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.oci.documents import OCI_INDEX, descriptor_json
from nodeimg.oci.tar import END, Inode, header, padding
from nodeimg.support.cache import atomic_write
from nodeimg.support.context import Context
from nodeimg.support.reference import Reference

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
        files = layout(documents, layers[0], chain(*layers), tags)
        total = sum(file.stat().st_size for file in files.values() if isinstance(file, Path))
        with ctx.progress.task(f"Writing {path}", total) as advance:
            archive.writelines(stream(files, advance))
    return documents.top.descriptor.digest


def layout(
    documents: Documents,
    listed: Sequence[PackedLayer],
    included: Iterable[PackedLayer],
    tags: Sequence[Reference] = (),
) -> dict[str, bytes | Path]:
    """An archive's files, by name.

    manifest.json, which Docker's classic store reads, can give a tag to one platform only: the
    first, whose layers are `listed`.
    """
    top = descriptor_json(documents.top.descriptor)
    entries = [{**top, "annotations": _names(tag)} for tag in tags] or [top]
    classic = {
        "Config": documents.configs[0].descriptor.layout_path,
        "RepoTags": [str(tag) for tag in tags] or None,
        "Layers": [layer.descriptor.layout_path for layer in listed],
    }
    listings = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries},
        "manifest.json": [classic],
    }
    blobs = (documents.top, *documents.manifests, *documents.configs)
    return {
        **{name: dumps(value).encode() for name, value in listings.items()},
        **{document.descriptor.layout_path: document.data for document in blobs},
        **{layer.descriptor.layout_path: layer.file() for layer in included},
    }


def stream(files: Mapping[str, bytes | Path], advance: Callable[[int], None]) -> Iterator[bytes]:
    """A tar of `files`. `advance` counts what is read from disk."""
    for name, content in files.items():
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        yield header(name.encode(), Inode(REGTYPE, 0o644, size=size))
        if isinstance(content, bytes):
            yield content
        else:
            with content.open("rb") as file:
                while chunk := file.read(_CHUNK):
                    yield chunk
                    advance(len(chunk))
        yield padding(size)
    yield END


def _names(tag: Reference) -> dict[str, str | None]:
    return {"io.containerd.image.name": str(tag), "org.opencontainers.image.ref.name": tag.tag}
