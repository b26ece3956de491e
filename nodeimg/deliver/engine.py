"""The default destination: the engine builds the rendered Dockerfile, and the result is tagged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nodeimg.deliver.engine_load import load_stage
from nodeimg.image import dockerfile
from nodeimg.image.build import Build
from nodeimg.oci.engine import Engine, layers_of
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Image
from nodeimg.support.context import Context
from nodeimg.support.errors import Unavailable
from nodeimg.support.reference import Reference


def build_in_engine(build: Build, tags: Sequence[Reference], engine: Engine, ctx: Context) -> str:
    """Gives the image's ID. No tag moves before the image is complete."""
    (blueprint,), (target,) = build.blueprints, build.targets
    if not engine.builds_for(blueprint.base.platform):
        raise Unavailable(
            f"an engine with the containerd image store cannot build for {blueprint.base.platform}",
            "Add --push, or -o FILE and then run `docker load -i FILE`.",
        )
    start = target.base.engine_id or _pull_base(blueprint.base, engine, ctx)
    added = blueprint.layers
    if target.images:
        start = load_stage(replace(blueprint, layers=added[:-1]), build.blob, engine, ctx.progress)
        added = added[-1:]
    layers = [layer.result() for layer in added]
    text = dockerfile.render(start, layers, blueprint.labels)
    with ctx.progress.task("Building in the engine") as advance:
        context = tar_stream({"Dockerfile": text, **dockerfile.layer_files(layers)}, advance)
        image = engine.build(context, blueprint.base.platform)
    for tag in tags:
        engine.tag(image, tag)
    return image


def _pull_base(base: Image, engine: Engine, ctx: Context) -> str:
    """A name under which the engine holds the base, so that its builder pulls nothing."""
    listed = replace(base.reference, tag=None)
    exact = replace(listed, digest=base.manifest.descriptor.digest)
    for name in dict.fromkeys((str(listed), str(exact), base.config.descriptor.digest)):
        if (held := engine.inspect(name)) and layers_of(held) == base.diff_ids:
            return name
    ctx.http.require_online(f"the base {base.reference}")
    size = sum(layer.size for layer in base.layers)
    with ctx.progress.task(f"Pulling {replace(base.reference, digest=None)}", size) as advance:
        engine.pull(exact, base.platform, advance)
    return str(exact)
