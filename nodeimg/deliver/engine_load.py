"""Handing the bulk of an image to the engine by `load`, as a stage for the Dockerfile to build on.

A Dockerfile's ADD makes the engine copy and hash a layer several times, and again on every
rebuild. `load` unpacks it once, and takes an archive that leaves out what the engine has.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import takewhile

from nodeimg.deliver.archive import layout
from nodeimg.deliver.manifests import describe
from nodeimg.deliver.pack import PackedLayer
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.image.record import OCI_PREFIX, RECORD_LABEL, timestamp
from nodeimg.oci.documents import OCI_CONFIG, OCI_LAYER, encode
from nodeimg.oci.engine import Engine, layers_of
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Descriptor, Image, Layer
from nodeimg.support.progress import Progress

# The finished image has this label anyway, so it inherits nothing from its stage.
_BASE_LABEL = f"{OCI_PREFIX}base.digest"

_Chain = tuple[str, ...]


def load_stage(blueprint: Blueprint, blob: BlobSource, engine: Engine, progress: Progress) -> str:
    """The ID of an image of the blueprint's layers, which are sent as soon as they are made."""
    base, labels = blueprint.base, {_BASE_LABEL: blueprint.labels[_BASE_LABEL]}
    stage = replace(blueprint, base=_dated(base), labels=labels, created=0)
    stages = _stages(labels[_BASE_LABEL], engine)
    parcels = _base_parcels(base, blob)
    total = len(parcels) + len(blueprint.layers)
    intermediates = []
    try:
        for batch in _batches(blueprint.layers):
            parcels += map(_parcel, batch)
            chain = tuple(packed.diff_id for packed in parcels)
            missing = parcels[max(_shared(chain, held) for held in (base.diff_ids, *stages)) :]
            if missing or (len(chain) == total and chain not in stages):
                archive = layout(describe([stage], [parcels]), parcels, missing)
                size = sum(packed.descriptor.size for packed in missing)
                with progress.task("Sending layers to the engine", size) as advance:
                    stages[chain] = engine.load(tar_stream(archive, advance))
                if len(chain) < total:
                    intermediates.append(stages[chain])
        return stages[chain]
    finally:
        for image in intermediates:
            engine.discard(image)


def _batches(pending: Sequence[Future[Layer]]) -> Iterator[list[Layer]]:
    """Waits for the next layer, and gives it with those after it that are made too."""
    while pending:
        batch = [pending[0].result()]
        batch += [layer.result() for layer in takewhile(Future.done, pending[1:])]
        pending = pending[len(batch) :]
        yield batch


def _stages(base_digest: str, engine: Engine) -> dict[_Chain, str]:
    """The stages that earlier builds left on this base, by their layers.

    Finished images do not count: one that was pulled holds the same layers as other blobs, and the
    containerd store would take an archive without ours, and then fail to push the result.
    """
    stages = {}
    for summary in engine.labelled(_BASE_LABEL, base_digest):
        if RECORD_LABEL not in summary["Labels"] and (held := engine.inspect(summary["Id"])):
            stages[layers_of(held)] = held["Id"]
    return stages


def _shared(chain: _Chain, other: _Chain) -> int:
    """How many layers two images start with in common."""
    return sum(takewhile(bool, (a == b for a, b in zip(chain, other, strict=False))))


def _dated(base: Image) -> Image:
    """podman takes an image with an undated step for nobody's parent, and never removes it."""
    settings = json.loads(base.config.data)
    steps = settings.get("history") or [{}] * len(base.layers)
    settings["history"] = [{"created": timestamp(0), **step} for step in steps]
    return replace(base, config=encode(OCI_CONFIG, settings))


def _base_parcels(base: Image, blob: BlobSource) -> list[PackedLayer]:
    """Under OCI's media types, as podman refuses Docker's in an OCI manifest."""
    parcels = []
    for layer, diff_id in zip(base.layers, base.diff_ids, strict=True):
        suffix = "".join(f"+{kind}" for kind in ("gzip", "zstd") if layer.media_type.endswith(kind))
        described = replace(layer, media_type=OCI_LAYER + suffix)
        parcels.append(PackedLayer("base", described, diff_id, partial(blob, base, layer)))
    return parcels


def _parcel(layer: Layer) -> PackedLayer:
    described = Descriptor(OCI_LAYER, layer.diff_id, layer.size)
    return PackedLayer(layer.name, described, layer.diff_id, lambda: layer.path)
