"""Writing an OCI image layout as a tar."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from tarfile import REGTYPE

from nodeimg.oci.documents import OCI_INDEX, descriptor_json
from nodeimg.oci.model import Descriptor, JsonBlob
from nodeimg.oci.tar import END, Inode, header, padding
from nodeimg.support.reference import Reference

NAME_ANNOTATION = "io.containerd.image.name"
TAG_ANNOTATION = "org.opencontainers.image.ref.name"
_CHUNK = 1 << 20

Files = dict[str, bytes | Path]


def layout_files(
    records: Iterable[tuple[Reference | None, Descriptor]],
    documents: Iterable[JsonBlob],
    layers: Iterable[tuple[Descriptor, Path]] = (),
) -> Files:
    """A layout's files by name, in an order that does not depend on that of the blobs.

    `records` give names to indexes or manifests. `layers` may leave out what the reader has.
    """
    entries = [{**descriptor_json(target), **_annotations(name)} for name, target in records]
    index = {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries}
    return {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps(index).encode(),
        **dict(sorted((one.descriptor.layout_path, one.data) for one in documents)),
        **dict(sorted((layer.layout_path, path) for layer, path in layers)),
    }


def tar_stream(
    files: Mapping[str, bytes | Path], advance: Callable[[int], None] = lambda size: None
) -> Iterator[bytes]:
    """`advance` counts what is read from disk."""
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


def _annotations(name: Reference | None) -> dict[str, dict[str, str]]:
    if name is None:
        return {}
    tag = {TAG_ANNOTATION: name.tag} if name.tag else {}
    return {"annotations": {NAME_ANNOTATION: str(name), **tag}}
