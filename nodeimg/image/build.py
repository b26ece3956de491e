"""From checked addons and exact images to the layers and labels of a node image."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.image.layers import small_layers
from nodeimg.image.model import BlobSource, Blueprint, finished
from nodeimg.image.preload import preload_layers
from nodeimg.image.record import labels
from nodeimg.image.resolve import Resolver, Target
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError

# Docker stops at 125 layers, and a user may want to add a few.
_MAX_LAYERS = 120
_YEAR_10000 = 253_402_300_800


@dataclass(frozen=True)
class Build:
    """`targets` and `blueprints` have one entry for each platform."""

    config: Config
    bundle: Bundle
    targets: Sequence[Target]
    blueprints: Sequence[Blueprint]
    blob: BlobSource


def start_build(config: Config, bundle: Bundle, resolver: Resolver, ctx: Context) -> Build:
    """Pins everything and saves the lock. Layers go on being made until `resolver` is closed."""
    created = _creation_time()
    targets = resolver.targets(config, bundle)
    ctx.lock.save()
    blueprints = [_blueprint(config, bundle, t, created, resolver, ctx) for t in targets]
    return Build(config, bundle, targets, blueprints, resolver.registries.blob)


def _creation_time() -> int:
    """SOURCE_DATE_EPOCH, else 0: the clock would make every build's digest differ."""
    text = os.environ.get("SOURCE_DATE_EPOCH", "").strip() or "0"
    if not re.fullmatch(r"[0-9]{1,12}", text) or int(text) >= _YEAR_10000:
        raise NodeimgError(
            f"SOURCE_DATE_EPOCH is {text!r}, which is no number of seconds since 1970",
            "Unset it, or set it to what `git log -1 --format=%ct` prints.",
        )
    return int(text)


def _blueprint(
    config: Config, bundle: Bundle, target: Target, created: int, resolver: Resolver, ctx: Context
) -> Blueprint:
    base, blob = target.base.image, resolver.registries.blob
    small = small_layers(bundle, config.files, base, blob, ctx)
    room = _MAX_LAYERS - len(base.layers) - len(small)
    if room < (2 if target.images else 0):
        raise NodeimgError(
            f"the base has {len(base.layers)} layers, and an image can have {_MAX_LAYERS} in all",
            "Build on a base with fewer layers.",
        )
    # An image that the input names by tag and digest must not answer for the tag alone.
    images = [
        replace(image, reference=replace(name, tag=None)) if name.digest else image
        for name, image in target.images.items()
    ]
    preloaded = preload_layers(
        images, blob, ctx.cache, resolver.pool, resolver.unpackers, ctx.progress, room
    )
    return Blueprint(
        base=base,
        layers=(*preloaded, *map(finished, small)),
        labels=labels(config, bundle, base, list(target.images.values()), created),
        created=created,
        preloads=bool(preloaded),
    )
