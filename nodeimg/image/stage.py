"""Handing the bulk of an image to the engine by `load`, as a stage for the Dockerfile to build on.

A Dockerfile's ADD makes the engine copy and hash a layer several times, and again on every
rebuild. `load` unpacks it once, and takes an archive that leaves out what the engine has.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import takewhile
from pathlib import Path
from tarfile import REGTYPE

from nodeimg.image.engine import Engine, layers_of
from nodeimg.image.model import Blueprint
from nodeimg.image.record import RECORD_LABEL, timestamp
from nodeimg.oci.documents import OCI_CONFIG, OCI_LAYER, OCI_MANIFEST, descriptor_json, encode
from nodeimg.oci.model import Descriptor, Layer
from nodeimg.oci.tar import END, Inode, header, padding
from nodeimg.progress import Progress

# The finished image has this label anyway, so it inherits nothing from its stage.
_BASE_LABEL = "org.opencontainers.image.base.digest"
_CHUNK = 1 << 20


def load_stage(
    blueprint: Blueprint, pending: Sequence[Future[Layer]], engine: Engine, progress: Progress
) -> str:
    """The ID of an image of the base and `pending`, which are sent as soon as they are made."""
    stages = _stages(blueprint, engine)
    known = blueprint.base.diff_ids
    layers: list[Layer] = []
    loaded: list[str] = []
    try:
        while len(layers) < len(pending):
            layers.append(pending[len(layers)].result())
            layers += [f.result() for f in takewhile(Future.done, pending[len(layers) :])]
            chain = (*known, *(layer.diff_id for layer in layers))
            held = max(len(known), *(_shared(chain, stage) for stage in (known, *stages)))
            missing = layers[held - len(known) :]
            if missing or (len(layers) == len(pending) and chain not in stages):
                size = sum(layer.size for layer in missing)
                with progress.task("Sending layers to the engine", size) as advance:
                    stages[chain] = engine.load(
                        stream(_archive(blueprint, layers, missing), advance)
                    )
                loaded.append(stages[chain])
        loaded = [image for image in loaded if image != stages[chain]]
        return stages[chain]
    finally:
        for image in loaded:
            engine.discard(image)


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
        if size % 512:
            yield padding(size)
    yield END


def _stages(blueprint: Blueprint, engine: Engine) -> dict[tuple[str, ...], str]:
    """The stages that earlier builds left on this base, by their layers.

    Finished images do not count: one that was pulled holds the same layers as other blobs, and the
    containerd store would take an archive without ours, and then fail to push the result.
    """
    stages = {}
    for summary in engine.labelled(_BASE_LABEL, blueprint.labels[_BASE_LABEL]):
        if RECORD_LABEL not in summary["Labels"] and (held := engine.inspect(summary["Id"])):
            stages[layers_of(held)] = held["Id"]
    return stages


def _shared(chain: Sequence[str], other: Sequence[str]) -> int:
    """How many layers two images start with in common."""
    return sum(takewhile(bool, (a == b for a, b in zip(chain, other, strict=False))))


def _archive(
    blueprint: Blueprint, layers: Sequence[Layer], missing: Sequence[Layer]
) -> dict[str, bytes | Path]:
    """In Docker's format for the classic store, and in OCI's for the containerd store and podman."""
    base = blueprint.base
    settings = json.loads(base.config.data)
    settings["rootfs"]["diff_ids"] = [*base.diff_ids, *(layer.diff_id for layer in layers)]
    steps = [*settings.get("history", ()), *({"created_by": layer.name} for layer in layers)]
    # podman takes an image with an undated step for nobody's parent, and never removes it.
    settings["history"] = [{"created": timestamp(0), **step} for step in steps]
    section = settings["config"] = settings.get("config") or {}
    section["Labels"] = {
        **(section.get("Labels") or {}),
        _BASE_LABEL: blueprint.labels[_BASE_LABEL],
    }
    config = encode(OCI_CONFIG, settings)
    blobs = [
        Descriptor(
            OCI_LAYER
            + (
                "+gzip"
                if d.media_type.endswith("gzip")
                else "+zstd"
                if d.media_type.endswith("zstd")
                else ""
            ),
            d.digest,
            d.size,
        )
        for d in base.layers
    ]
    blobs += [Descriptor(OCI_LAYER, layer.diff_id, layer.size) for layer in layers]
    manifest = encode(
        OCI_MANIFEST,
        {
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "config": descriptor_json(config.descriptor),
            "layers": [descriptor_json(d) for d in blobs],
        },
    )
    index = {"schemaVersion": 2, "manifests": [descriptor_json(manifest.descriptor)]}
    listing = {
        "Config": _path(config.descriptor.digest),
        "Layers": [_path(d.digest) for d in blobs],
    }
    return {
        "oci-layout": b'{"imageLayoutVersion":"1.0.0"}',
        "index.json": json.dumps(index).encode(),
        "manifest.json": json.dumps([listing]).encode(),
        **{_path(d.descriptor.digest): d.data for d in (manifest, config)},
        **{_path(layer.diff_id): layer.path for layer in missing},
    }


def _path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
