"""Handing layers to the engine by `load`, which takes an archive that leaves out what it has.

A Dockerfile's ADD makes the engine copy and hash a layer several times, and again on every
rebuild. `load` unpacks it once.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import takewhile

from nodeimg.deliver.archive import layout
from nodeimg.deliver.pack import Documents, PackedLayer, describe, pack
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.image.record import OCI_PREFIX, RECORD_LABEL, timestamp
from nodeimg.oci.documents import OCI_CONFIG, OCI_LAYER, encode
from nodeimg.oci.engine import Engine, layers_of
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Descriptor, Image, Layer
from nodeimg.support.cache import Cache
from nodeimg.support.context import Context
from nodeimg.support.progress import Progress

# The finished image has this label anyway, so it inherits nothing from the one that it is built on.
_BASE_LABEL = f"{OCI_PREFIX}base.digest"

_Chain = tuple[str, ...]


def load_whole(blueprint: Blueprint, blob: BlobSource, engine: Engine, ctx: Context) -> str:
    """For the containerd store: the image with compressed layers, fit for `docker push`."""
    (layers,) = pack([replace(blueprint, lighter={})], blob, ctx, lambda layer: None)
    documents = describe([blueprint], [layers])
    image_id = documents.top.descriptor.digest
    if ctx.cache.recall(("loaded", image_id)) and engine.inspect(image_id):
        return image_id
    # Only our own loads count: the engine pulls no blob of a layer that it has unpacked before.
    held = {layer.digest for layer in blueprint.base.layers}
    for summary in engine.labelled(_BASE_LABEL, blueprint.labels[_BASE_LABEL]):
        held.update(ctx.cache.recall(("loaded", summary["Id"])) or ())
    missing = [layer for layer in layers if layer.descriptor.digest not in held]
    loaded = _load(documents, layers, missing, engine, ctx.progress)
    ctx.cache.remember(("loaded", image_id), [layer.descriptor.digest for layer in layers])
    return loaded


def load_preloads(blueprint: Blueprint, blob: BlobSource, engine: Engine, ctx: Context) -> str:
    """For other stores: the ID of an image for the Dockerfile to build on.

    Its layers are sent uncompressed, and as soon as they are made.
    """
    base, labels = blueprint.base, {_BASE_LABEL: blueprint.labels[_BASE_LABEL]}
    unlabelled = replace(blueprint, base=_dated(base), labels=labels, created=0)
    loaded = _loaded_before(labels[_BASE_LABEL], engine, ctx.cache)
    layers = _base_layers(base, blob)
    total = len(layers) + len(blueprint.layers)
    intermediates = []
    try:
        for batch in _batches(blueprint.layers):
            layers += map(_uncompressed, batch)
            chain = tuple(layer.diff_id for layer in layers)
            missing = layers[max(_shared(chain, held) for held in (base.diff_ids, *loaded)) :]
            if missing or (len(chain) == total and chain not in loaded):
                documents = describe([unlabelled], [layers])
                loaded[chain] = _load(documents, layers, missing, engine, ctx.progress)
                if len(chain) < total:
                    intermediates.append(loaded[chain])
        return loaded[chain]
    finally:
        for image in intermediates:
            engine.discard(image)


def _load(
    documents: Documents,
    layers: Sequence[PackedLayer],
    missing: Sequence[PackedLayer],
    engine: Engine,
    progress: Progress,
) -> str:
    size = sum(layer.descriptor.size for layer in missing)
    with progress.task("Sending layers to the engine", size) as advance:
        return engine.load(tar_stream(layout(documents, layers, missing), advance))


def _batches(pending: Sequence[Future[Layer]]) -> Iterator[list[Layer]]:
    """Waits for the next layer, and gives it with those after it that are made too."""
    while pending:
        batch = [pending[0].result()]
        batch += [layer.result() for layer in takewhile(Future.done, pending[1:])]
        pending = pending[len(batch) :]
        yield batch


def _loaded_before(base_digest: str, engine: Engine, cache: Cache) -> dict[_Chain, str]:
    """The IDs that `load_preloads` gave earlier builds on this base, by their layers."""
    found = {}
    for summary in engine.labelled(_BASE_LABEL, base_digest):
        if RECORD_LABEL in summary["Labels"]:
            continue
        # An ID stands for its layers for good, and each question to the engine takes its time.
        key = ("layers", summary["Id"])
        if (chain := cache.recall(key)) is None and (held := engine.inspect(summary["Id"])):
            cache.remember(key, chain := layers_of(held))
        if chain:
            found[tuple(chain)] = summary["Id"]
    return found


def _shared(chain: _Chain, other: _Chain) -> int:
    """How many layers two images start with in common."""
    return sum(takewhile(bool, (a == b for a, b in zip(chain, other, strict=False))))


def _dated(base: Image) -> Image:
    """podman takes an image with an undated step for nobody's parent, and never removes it."""
    settings = json.loads(base.config.data)
    steps = settings.get("history") or [{}] * len(base.layers)
    settings["history"] = [{"created": timestamp(0), **step} for step in steps]
    return replace(base, config=encode(OCI_CONFIG, settings))


def _base_layers(base: Image, blob: BlobSource) -> list[PackedLayer]:
    """Under OCI's media types, as podman refuses Docker's in an OCI manifest."""
    layers = []
    for layer, diff_id in zip(base.layers, base.diff_ids, strict=True):
        suffix = "".join(f"+{kind}" for kind in ("gzip", "zstd") if layer.media_type.endswith(kind))
        described = replace(layer, media_type=OCI_LAYER + suffix)
        layers.append(PackedLayer("base", described, diff_id, partial(blob, base, layer)))
    return layers


def _uncompressed(layer: Layer) -> PackedLayer:
    described = Descriptor(OCI_LAYER, layer.diff_id, layer.size)
    return PackedLayer(layer.name, described, layer.diff_id, lambda: layer.path)
