"""The configs, manifests and index of a node image."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from nodeimg.deliver.pack import PackedLayer
from nodeimg.image.model import Blueprint
from nodeimg.image.record import OCI_PREFIX, timestamp
from nodeimg.oci.documents import (
    OCI_CONFIG,
    OCI_INDEX,
    OCI_MANIFEST,
    descriptor_json,
    encode,
    platform_json,
)
from nodeimg.oci.model import Document


@dataclass(frozen=True)
class Documents:
    """A config and a manifest for each platform. Tags name `top`: the index, or a lone manifest."""

    configs: Sequence[Document]
    manifests: Sequence[Document]
    top: Document


def describe(blueprints: Sequence[Blueprint], layers: Sequence[Sequence[PackedLayer]]) -> Documents:
    configs = list(map(_config, blueprints, layers))
    manifests = list(map(_manifest, blueprints, layers, configs))
    if len(manifests) == 1:
        return Documents(configs, manifests, manifests[0])
    entries = [
        {**descriptor_json(manifest.descriptor), "platform": platform_json(blueprint.base.platform)}
        for blueprint, manifest in zip(blueprints, manifests, strict=True)
    ]
    index = {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries}
    return Documents(configs, manifests, encode(OCI_INDEX, index))


def _config(blueprint: Blueprint, layers: Sequence[PackedLayer]) -> Document:
    base, created = blueprint.base, timestamp(blueprint.created)
    inherited = json.loads(base.config.data)
    settings = inherited.get("config") or {}
    # A history must have one entry for each layer.
    history = inherited.get("history") or [{} for _ in base.layers]
    history += [
        {"created": created, "created_by": f"nodeimg: {layer.name}"}
        for layer in layers[len(base.layers) :]
    ]
    changes = {
        **platform_json(base.platform),
        "created": created,
        "config": {**settings, "Labels": {**base.labels, **blueprint.labels}},
        "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
        "history": history,
    }
    return encode(OCI_CONFIG, inherited | changes)


def _manifest(blueprint: Blueprint, layers: Sequence[PackedLayer], config: Document) -> Document:
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": descriptor_json(config.descriptor),
        "layers": [descriptor_json(layer.descriptor) for layer in layers],
        "annotations": {k: v for k, v in blueprint.labels.items() if k.startswith(OCI_PREFIX)},
    }
    return encode(OCI_MANIFEST, manifest)
