"""One run of one job: its settings, its I/O, and the checked addons that every job starts from."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from nodeimg.bundle.model import Bundle
from nodeimg.bundle.prepare import prepare
from nodeimg.config.base import DetectVersion
from nodeimg.config.load import load_config
from nodeimg.config.model import Config
from nodeimg.config.reading import folder_of
from nodeimg.support.cache import Cache, digest_of
from nodeimg.support.context import Context
from nodeimg.support.errors import InvalidInput
from nodeimg.support.lock import LOCK_NAME, Lock
from nodeimg.support.net import Http
from nodeimg.support.progress import Progress

if TYPE_CHECKING:
    from nodeimg.image.resolve import Resolver
    from nodeimg.oci.engine import Engine
    from nodeimg.oci.model import Platform


@dataclass(frozen=True)
class Settings:
    """What all jobs of a project share."""

    addons: str
    base: str | None = None
    vars: Mapping[str, Any] = field(default_factory=dict, repr=False)
    images: Mapping[str, str] = field(default_factory=dict)
    locked: bool = False
    offline: bool = False
    progress: Progress = field(default_factory=Progress)

    @property
    def folder(self) -> Path:
        return folder_of(self.addons)

    @property
    def lock_path(self) -> Path:
        return self.folder / LOCK_NAME

    @property
    def identity(self) -> str:
        """Tells this addons file from every other one, whatever it holds now."""
        return digest_of(bytes(Path(self.addons).resolve())).removeprefix("sha256:")[:16]

    def context(self, update: Literal[True] | Collection[str] | None = None) -> Context:
        path = Path(self.addons)
        config = path.name if path.is_file() and not self.vars else None
        lock = Lock(self.lock_path, locked=self.locked, update=update, config=config)
        return Context(Cache(), lock, Http(offline=self.offline), self.progress)


class Run:
    """Leaving its block drops the downloads and layers that are still queued."""

    def __init__(
        self,
        settings: Settings,
        *,
        tags: Sequence[str] = (),
        platforms: Callable[[Run], Sequence[Platform]] | None = None,
        update: Literal[True] | Collection[str] | None = None,
    ) -> None:
        """`platforms` is asked late, so that a mistake in the input shows even with no engine."""
        self.settings, self.tags = settings, tuple(tags)
        self.ctx = settings.context(update)
        self._platforms = platforms
        self._moves_bases = update is True or bool({"base", "bases"} & set(update or ()))
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "resolver" in vars(self):
            self.resolver.close()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 2)

    @cached_property
    def engine(self) -> Engine:
        from nodeimg.oci.engine import Engine

        return Engine()

    @cached_property
    def resolver(self) -> Resolver:
        from nodeimg.image.resolve import Resolver
        from nodeimg.oci.model import Platform

        wanted = self._platforms or (lambda _: [Platform.host()])
        return Resolver(self.ctx, self.engine, lambda: wanted(self))

    def load(
        self,
        *,
        detect_version: DetectVersion | None = None,
        default_base: Callable[[], str | None] | None = None,
        running: str | None = None,
    ) -> Config:
        """The options are `load_config`'s. By default the base itself tells its version."""
        settings = self.settings
        return load_config(
            settings.addons,
            vars=settings.vars,
            replace=settings.images,
            base=settings.base,
            tags=self.tags,
            progress=settings.progress,
            detect_version=detect_version or self._detect_version,
            default_base=default_base,
            pinned_bases=() if self._moves_bases else self.ctx.lock.keys("bases"),
            running=running,
        )

    def check(self, config: Config) -> Bundle:
        """Raises if the addons have an error. The bundle keeps their warnings and notes."""
        bundle = prepare(config, self.ctx)
        if any(problem.severity == "error" for problem in bundle.problems):
            raise InvalidInput(bundle.problems)
        return bundle

    def _detect_version(self, base: str) -> str | None:
        return self.resolver.detect_version(base)
