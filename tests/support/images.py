"""Small seeded container images, made in memory and pushed with nothing of nodeimg's."""

import gzip
import hashlib
import json
import random
from dataclasses import dataclass, field

import zstandard

from tests.support.layers import file, layer_of

OCI = "application/vnd.oci.image"
DOCKER = "application/vnd.docker"
_COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "zstd": zstandard.compress,
    None: bytes,
}


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@dataclass(frozen=True)
class Made:
    """A manifest with its blobs (the config first), or an index with its children."""

    media_type: str
    data: bytes = field(repr=False)
    blobs: tuple = field(default=(), repr=False)
    children: tuple = ()
    platform: dict | None = None

    @property
    def digest(self):
        return sha256(self.data)


def tar_of(files):
    """A layer's tar from a mapping of names to bytes."""
    return layer_of(file(name, data) for name, data in files.items())


def image_of(tars, *, arch="amd64", compression="gzip", docker=False, config=None):
    """An image of these layers. `docker` uses Docker's media types in place of OCI's."""
    platform = {"os": "linux", "architecture": arch}
    settings = {
        **platform,
        "config": config or {},
        "rootfs": {"type": "layers", "diff_ids": [sha256(tar) for tar in tars]},
        "history": [{"created_by": "test"} for _ in tars],
    }
    blobs = [json.dumps(settings).encode(), *map(_COMPRESSORS[compression], tars)]
    if docker:
        kind = f"{DOCKER}.distribution.manifest.v2+json"
        types = f"{DOCKER}.container.image.v1+json", f"{DOCKER}.image.rootfs.diff.tar.gzip"
    else:
        kind = f"{OCI}.manifest.v1+json"
        suffix = f"+{compression}" if compression else ""
        types = f"{OCI}.config.v1+json", f"{OCI}.layer.v1.tar{suffix}"
    manifest = {
        "schemaVersion": 2,
        "mediaType": kind,
        "config": _describe(types[0], blobs[0]),
        "layers": [_describe(types[1], blob) for blob in blobs[1:]],
    }
    return Made(kind, json.dumps(manifest, indent=1).encode(), tuple(blobs), platform=platform)


def seeded_image(seed, *, size=20_000, layers=2, arch="amd64", **options):
    """`size` incompressible bytes in /data, which differ by seed and architecture."""
    noise = random.Random(f"{seed} {arch}")
    tars = [tar_of({f"data/{n}": noise.randbytes(size // layers)}) for n in range(layers)]
    return image_of(tars, arch=arch, **options)


def seeded_index(seed, arches=("amd64", "arm64"), **options):
    """A multi-platform image as BuildKit pushes it, with an attestation, here listed first."""
    attestation = image_of([b"{}"], arch="unknown", compression=None)
    attestation.platform["os"] = "unknown"
    return index_of([attestation, *(seeded_image(seed, arch=arch, **options) for arch in arches)])


def index_of(images):
    kind = f"{OCI}.index.v1+json"
    entries = [{**_describe(i.media_type, i.data), "platform": i.platform} for i in images]
    index = {"schemaVersion": 2, "mediaType": kind, "manifests": entries}
    return Made(kind, json.dumps(index).encode(), children=tuple(images))


def _describe(media_type, data):
    return {"mediaType": media_type, "digest": sha256(data), "size": len(data)}
