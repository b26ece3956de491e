"""From blueprints to an image's blobs: compressed layers, configs, manifests and an index."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.image.record import OCI_PREFIX, timestamp
from nodeimg.oci.compress import Compression, compress_layer
from nodeimg.oci.documents import (
    OCI_CONFIG,
    OCI_INDEX,
    OCI_LAYER,
    OCI_MANIFEST,
    descriptor_json,
    encode,
    platform_json,
)
from nodeimg.oci.model import Descriptor, JsonBlob, Layer
from nodeimg.support.cache import BlobWriter
from nodeimg.support.context import Context
from nodeimg.support.errors import Unavailable
from nodeimg.support.memo import memo_key
from nodeimg.support.reference import Reference

_GZIP, _ZSTD = f"{OCI_LAYER}+gzip", f"{OCI_LAYER}+zstd"
_LAYERS_AT_ONCE = 6
_MAX_COMPRESSORS = 16


@dataclass(frozen=True)
class PackedLayer:
    """A compressed layer. `file` may have to fetch it; `home` may hold it already."""

    name: str
    descriptor: Descriptor
    diff_id: str
    file: Callable[[], Path]
    home: Reference | None = None


def pack(
    blueprints: Sequence[Blueprint],
    blob: BlobSource,
    ctx: Context,
    deliver: Callable[[PackedLayer], object],
    compression: Compression = "gzip",
) -> list[list[PackedLayer]]:
    """Each blueprint's layers, the base's first. Delivers each in a thread, once it is made."""
    cores = min(os.cpu_count() or 1, _MAX_COMPRESSORS)
    with _pool(_LAYERS_AT_ONCE) as senders, _pool(cores) as compressors:
        packer = _Packer(blob, ctx, compressors, compression)

        def start(make: Callable[..., PackedLayer], *arguments: object) -> Future[PackedLayer]:
            def send() -> PackedLayer:
                deliver(packed := make(*arguments))
                return packed

            return senders.submit(send)

        bases = [
            [start(packer.base_layer, b, at) for at in range(len(b.base.layers))]
            for b in blueprints
        ]
        unmade = {layer for blueprint in blueprints for layer in blueprint.layers}
        added: dict[Future[Layer], Future[PackedLayer]] = {}
        pending: set[Future[Any]] = unmade.union(*bases)
        # One loop over making and sending, so that a failure of either ends the build at once.
        while pending:
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            for future in done:
                result = future.result()
                if future in unmade:
                    added[future] = start(packer.new_layer, result)
                    pending.add(added[future])
    return [
        [packed.result() for packed in (*base, *(added[layer] for layer in blueprint.layers))]
        for blueprint, base in zip(blueprints, bases, strict=True)
    ]


@dataclass(frozen=True)
class _Packer:
    blob: BlobSource
    ctx: Context
    compressors: Executor
    compression: Compression

    def base_layer(self, blueprint: Blueprint, at: int) -> PackedLayer:
        """A compressed layer keeps its bytes, so that registries and engines can share it."""
        if make_lighter := blueprint.lighter.get(at):
            return self.new_layer(make_lighter())
        base = blueprint.base
        layer, diff_id, name = base.layers[at], base.diff_ids[at], f"base layer {at + 1}"
        if layer.digest == diff_id:
            return self._compressed(name, diff_id, layer.size, lambda: self.blob(base, layer))
        described = replace(layer, media_type=_ZSTD if layer.media_type.endswith("zstd") else _GZIP)
        return PackedLayer(name, described, diff_id, lambda: self.blob(base, layer), base.reference)

    def new_layer(self, layer: Layer) -> PackedLayer:
        return self._compressed(
            layer.name, layer.diff_id, layer.size, lambda: self._intact(layer.diff_id)
        )

    def _compressed(
        self, name: str, diff_id: str, size: int, tar: Callable[[], Path]
    ) -> PackedLayer:
        def compress(writer: BlobWriter) -> None:
            with self.ctx.progress.task(f"Compressing {name}", size) as advance:
                for member in compress_layer(tar(), self.compression, self.compressors, advance):
                    writer.write(member)

        def file() -> Path:
            found = cache.verify(made.digest) or cache.memo(key, compress)
            return found.path

        cache, key = self.ctx.cache, memo_key(self.compression, diff_id)
        made = cache.memo(key, compress)
        described = Descriptor(f"{OCI_LAYER}+{self.compression}", made.digest, made.size)
        return PackedLayer(name, described, diff_id, file)

    def _intact(self, digest: str) -> Path:
        if blob := self.ctx.cache.verify(digest):
            return blob.path
        raise Unavailable(
            f"the layer {digest} was damaged in the cache, and has been removed", "Build again."
        )


@contextmanager
def _pool(threads: int) -> Iterator[Executor]:
    """A failure does not wait for the work that is under way."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()


@dataclass(frozen=True)
class Documents:
    """A config and a manifest for each platform. Tags name `top`: the index, or a lone manifest."""

    configs: Sequence[JsonBlob]
    manifests: Sequence[JsonBlob]
    top: JsonBlob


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


def _config(blueprint: Blueprint, layers: Sequence[PackedLayer]) -> JsonBlob:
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


def _manifest(blueprint: Blueprint, layers: Sequence[PackedLayer], config: JsonBlob) -> JsonBlob:
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": descriptor_json(config.descriptor),
        "layers": [descriptor_json(layer.descriptor) for layer in layers],
        "annotations": {k: v for k, v in blueprint.labels.items() if k.startswith(OCI_PREFIX)},
    }
    return encode(OCI_MANIFEST, manifest)
