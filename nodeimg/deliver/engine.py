"""The default destination: the image is put into the engine, and then tagged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nodeimg.deliver import dockerfile
from nodeimg.deliver.engine_load import load_preloads, load_whole
from nodeimg.image.build import Build
from nodeimg.image.model import BlobSource, Blueprint
from nodeimg.oci.engine import Engine, layers_of
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Image
from nodeimg.oci.registry import Registries
from nodeimg.support.context import Context
from nodeimg.support.errors import Unavailable
from nodeimg.support.reference import Reference


def build_in_engine(build: Build, tags: Sequence[Reference], engine: Engine, ctx: Context) -> str:
    """Gives the image's ID. No tag moves before the image is complete."""
    (blueprint,), (target,) = build.blueprints, build.targets
    base = blueprint.base
    base_id = target.base.engine_id or _held_base(base, engine) or _pull_base(base, engine, ctx)
    # Only the containerd store names an image by its manifest, and pushes the blobs that it holds.
    if base_id in (
        document.descriptor.digest for document in (base.index, base.manifest) if document
    ):
        image = load_whole(blueprint, build.blob, engine, ctx)
    else:
        image = _build_dockerfile(blueprint, base_id, build.blob, engine, ctx)
    for tag in tags:
        engine.tag(image, tag)
    return image


def _build_dockerfile(
    blueprint: Blueprint, base_id: str, blob: BlobSource, engine: Engine, ctx: Context
) -> str:
    start, added = base_id, blueprint.layers
    if blueprint.preloads:
        start = load_preloads(replace(blueprint, layers=added[:-1]), blob, engine, ctx)
        added = added[-1:]
    layers = [layer.result() for layer in added]
    text = dockerfile.render(start, layers, blueprint.labels)
    with ctx.progress.task("Building in the engine") as advance:
        context = tar_stream({"Dockerfile": text, **dockerfile.layer_files(layers)}, advance)
        try:
            return engine.build(context, blueprint.base.platform)
        except Unavailable:
            if start != base_id:
                engine.discard(start)
            raise


def _held_base(base: Image, engine: Engine) -> str | None:
    """The base's ID in the engine, under whatever name it was pulled."""
    listed = replace(base.reference, tag=None)
    digests = (listed.digest, base.config.descriptor.digest, base.manifest.descriptor.digest)
    for name in dict.fromkeys(map(str, (listed, *digests))):
        if (held := engine.inspect(name)) and layers_of(held) == base.diff_ids:
            return str(held["Id"])
    return None


def _pull_base(base: Image, engine: Engine, ctx: Context) -> str:
    def pull(copy: Reference) -> str:
        login = registries.session(copy.registry).logins.of(copy.repository)
        size = sum(layer.size for layer in base.layers)
        with ctx.progress.task(f"Pulling {base.reference.brief}", size) as advance:
            engine.pull(copy, base.platform, login, advance)
        if not (held := engine.inspect(str(copy))):
            raise Unavailable(f"the engine stopped pulling {copy} before the end")
        return str(held["Id"])

    ctx.http.require_online(f"the base {base.reference}")
    registries = Registries(ctx, engine)
    exact = replace(base.reference, tag=None, digest=base.manifest.descriptor.digest)
    return registries.pull(exact, pull, through_engine=True)
