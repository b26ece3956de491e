"""From the names in checked addons to the exact base and images of each platform."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.image import basefs
from nodeimg.image.base import Bases, FoundBase
from nodeimg.image.finder import ImageFinder
from nodeimg.oci.engine import Engine
from nodeimg.oci.model import Image, Platform
from nodeimg.oci.registry import Registries
from nodeimg.support.context import Context
from nodeimg.support.errors import InvalidInput, Location, NodeimgError
from nodeimg.support.reference import Reference

_WORKERS = 8
# Few, so that the first layers are made early, and the destination has cores to take them with.
_UNPACKERS = min(4, max(1, (os.cpu_count() or 1) // 2))

_Job = tuple[Future[Any], Location | None]


@dataclass(frozen=True)
class Target:
    """What one platform's node image is made of. `images` go by their names in the input."""

    base: FoundBase
    images: Mapping[Reference, Image]


class Resolver:
    """`platforms` is called late, so that a mistake in the input is found even with no engine."""

    def __init__(
        self, ctx: Context, engine: Engine, platforms: Callable[[], Sequence[Platform]]
    ) -> None:
        self._ctx, self._engine, self._get_platforms = ctx, engine, platforms
        self.pool = ThreadPoolExecutor(_WORKERS)
        self.unpackers = ThreadPoolExecutor(_UNPACKERS)
        self.registries = Registries(ctx, engine)
        self._bases = Bases(ctx, self.registries, engine)

    def close(self) -> None:
        """Drops the work that is still queued when a build fails or is interrupted."""
        for pool in (self.pool, self.unpackers):
            pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _platforms(self) -> Sequence[Platform]:
        return self._get_platforms()

    def detect_version(self, base: str) -> str | None:
        """The version of Kubernetes in a base, for `load_config`."""
        found = self._bases.find(base, self._platforms[0])
        return basefs.kubernetes_version(found.image, self.registries.blob, self._ctx)

    def targets(self, config: Config, bundle: Bundle) -> list[Target]:
        """Looks up everything at once, and reports all that is missing."""
        platforms, name = self._platforms, config.base.reference
        bases = self.pool.submit(lambda: [self._bases.find(name, one) for one in platforms])
        images = self._images(config, bundle, platforms, (bases, None))
        return list(map(Target, bases.result(), images))

    def images(
        self, config: Config, bundle: Bundle, platform: Platform
    ) -> Mapping[Reference, Image]:
        """The addons' images by their names in the input, without looking up the base."""
        return self._images(config, bundle, [platform])[0]

    def pin(self, config: Config, bundle: Bundle, other_bases: Iterable[str]) -> None:
        """Puts into the lock what `targets` would, without fetching the images' manifests."""
        finder, submit = self._finder(config, bundle), self.pool.submit
        _raise_failures(
            [
                (submit(self._bases.find, config.base.reference, self._platforms[0]), None),
                *((submit(self._bases.pin, Reference.parse(name)), None) for name in other_bases),
                *((submit(finder.pin, name), at) for name, at in finder.places.items()),
            ]
        )

    def _images(
        self, config: Config, bundle: Bundle, platforms: Sequence[Platform], *others: _Job
    ) -> list[dict[Reference, Image]]:
        """For each platform. What `others` failed at is reported in the same error."""
        finder = self._finder(config, bundle)
        found = [
            {name: self.pool.submit(finder.find, name, one) for name in finder.wanted_on(one)}
            for one in platforms
        ]
        jobs = ((job, finder.places.get(name)) for one in found for name, job in one.items())
        _raise_failures([*others, *jobs])
        return [{name: job.result() for name, job in one.items()} for one in found]

    def _finder(self, config: Config, bundle: Bundle) -> ImageFinder:
        return ImageFinder(config.images, bundle.images, self.registries, self._engine, self._ctx)


def _raise_failures(jobs: Sequence[_Job]) -> None:
    failures = []
    for future, at in jobs:
        try:
            future.result()
        except NodeimgError as error:
            failures.append((error, at))
    if failures:
        problems = (problem for error, at in failures for problem in error.placed(at))
        raise InvalidInput(dict.fromkeys(problems), min(error.code for error, _ in failures))
