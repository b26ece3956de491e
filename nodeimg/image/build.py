"""From checked addons and exact images to the layers and labels of a node image."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.image.base_images import BaseImages
from nodeimg.image.layers import small_layers
from nodeimg.image.model import BlobSource, Blueprint, finished
from nodeimg.image.preload import Preloader
from nodeimg.image.preload_records import as_named
from nodeimg.image.record import labels
from nodeimg.image.resolve import Resolver, Target
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError
from nodeimg.support.reference import Reference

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
    work = Preloader(blob, ctx.cache, resolver.pool, resolver.unpackers, ctx.progress)
    own = BaseImages(base, work) if config.boot == "quick" and BaseImages.may_be_in(base) else None
    of_base = [own.start()] if own else []
    small = small_layers(bundle, config, base, blob, ctx)
    room = _MAX_LAYERS - len(base.layers) - len(of_base) - len(small)
    if room < (3 if target.images or own else 0):
        raise NodeimgError(
            f"the base has {len(base.layers)} layers, and an image can have {_MAX_LAYERS} in all",
            "Build on a base with fewer layers.",
        )
    images = dict(zip(target.images, as_named(target.images), strict=True))
    preloaded = []
    if images or own:
        packed = {images[name].reference for name in _unlinkable(config, bundle, images)}
        *of_addons, records = work.layers(list(images.values()), base.platform, room, packed)
        # The base's take longest to make, and an engine can load the others meanwhile.
        preloaded = [*of_addons, *of_base, records]
    return Blueprint(
        base=base,
        layers=(*preloaded, *map(finished, small)),
        labels=labels(config, bundle, base, list(target.images.values()), created),
        created=created,
        preloads=bool(preloaded),
        lighter=own.lighter() if own else {},
    )


def _unlinkable(config: Config, bundle: Bundle, names: Iterable[Reference]) -> list[Reference]:
    """An image volume needs a snapshot for every layer, and a user namespace real folders.

    Every pod with a user namespace also runs the sandbox image, which an addon may name too.
    """
    patterns = ("*/pause", *config.images.volumes, *config.images.copy)
    used = {Reference.parse(u.image) for u in bundle.images if u.as_volume or u.in_user_namespace}
    return [name for name in names if name in used or name.matches(patterns)]
