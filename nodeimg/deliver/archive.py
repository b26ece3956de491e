"""A node image as one tar: an OCI layout, with Docker's manifest.json beside it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from json import dumps
from pathlib import Path

from nodeimg.deliver.pack import Documents, PackedLayer, describe, pack
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.oci.compress import Compression
from nodeimg.oci.layout import Files, layout_files, tar_stream
from nodeimg.support.cache import atomic_write
from nodeimg.support.context import Context
from nodeimg.support.reference import Reference


def write_archive(
    blueprints: Sequence[Blueprint],
    tags: Sequence[Reference],
    blob: BlobSource,
    path: Path,
    ctx: Context,
    compression: Compression = "gzip",
) -> str:
    """Gives the image's digest, which is the one that a push gives."""
    with atomic_write(path) as archive:
        layers = pack(blueprints, blob, ctx, lambda layer: layer.file(), compression)
        documents = describe(blueprints, layers)
        files = layout(documents, layers[0], chain(*layers), tags)
        total = sum(file.stat().st_size for file in files.values() if isinstance(file, Path))
        with ctx.progress.task(f"Writing {path}", total) as advance:
            archive.writelines(tar_stream(files, advance))
    return documents.top.descriptor.digest


def layout(
    documents: Documents,
    listed: Sequence[PackedLayer],
    included: Iterable[PackedLayer],
    tags: Sequence[Reference] = (),
) -> Files:
    """An archive's files, by name.

    manifest.json, which Docker's classic store reads, can give a tag to one platform only: the
    first, whose layers are `listed`.
    """
    classic = {
        "Config": documents.configs[0].descriptor.layout_path,
        "RepoTags": [str(tag) for tag in tags] or None,
        "Layers": [layer.descriptor.layout_path for layer in listed],
    }
    files = layout_files(
        [(tag, documents.top.descriptor) for tag in tags] or [(None, documents.top.descriptor)],
        (documents.top, *documents.manifests, *documents.configs),
        ((layer.descriptor, layer.file()) for layer in included),
    )
    return {"manifest.json": dumps([classic]).encode(), **files}
