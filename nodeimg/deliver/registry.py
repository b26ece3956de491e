"""Publishing a node image to registries, with no engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from nodeimg.deliver.pack import PackedLayer, describe, pack
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.oci.compress import Compression
from nodeimg.oci.model import Descriptor, JsonBlob
from nodeimg.oci.registry import Registries
from nodeimg.oci.upload import Uploader
from nodeimg.support.context import Context
from nodeimg.support.reference import Reference


def push(
    blueprints: Sequence[Blueprint],
    tags: Sequence[Reference],
    blob: BlobSource,
    ctx: Context,
    compression: Compression = "gzip",
) -> str:
    """Gives the image's digest. No tag moves until every repository holds the whole image."""
    registries = Registries(ctx)
    uploaders = {
        tag.name: Uploader(registries.session(tag.registry), tag.repository, ctx.progress)
        for tag in tags
    }

    def send_layer(layer: PackedLayer) -> None:
        # Platforms share some layers: the second finds what the first has sent.
        with ctx.cache.locked(("upload", layer.descriptor.digest, *uploaders)):
            _spread(uploaders.values(), layer.name, layer.descriptor, layer.file, layer.home)

    def send_config(config: JsonBlob) -> None:
        path = ctx.cache.put(config.data).path
        _spread(uploaders.values(), "the config", config.descriptor, lambda: path)

    documents = describe(blueprints, pack(blueprints, blob, ctx, send_layer, compression))
    with ctx.progress.task("Publishing the manifest"):
        for config in documents.configs:
            send_config(config)
        for uploader in uploaders.values():
            for manifest in dict.fromkeys((*documents.manifests, documents.top)):
                uploader.manifest(manifest)
        for tag in tags:
            uploaders[tag.name].manifest(documents.top, tag.tag)
    return documents.top.descriptor.digest


def _spread(
    uploaders: Iterable[Uploader],
    name: str,
    blob: Descriptor,
    file: Callable[[], Path],
    home: Reference | None = None,
) -> None:
    """Uploads at most once to each registry, whose other repositories mount the blob."""
    holders = {home.registry: home.repository} if home else {}
    for uploader in uploaders:
        registry = uploader.session.registry
        uploader.blob(name, blob, file, mount_from=holders.get(registry))
        holders[registry] = uploader.repository
