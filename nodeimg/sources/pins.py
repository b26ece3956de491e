"""One addon's view of the lock."""

from __future__ import annotations

from collections.abc import Callable

from nodeimg.config.model import AddonSpec, UrlSource
from nodeimg.support.errors import NodeimgError
from nodeimg.support.lock import LOCK_NAME, Lock
from nodeimg.support.net import redact


class Pins:
    def __init__(self, lock: Lock, addon: AddonSpec) -> None:
        self.addon = addon
        self._lock = lock
        self._urls = [source for source in addon.sources if isinstance(source, UrlSource)]

    def pin(self, section: str, key: str, resolve: Callable[[], str]) -> str:
        return self._lock.pin(section, key, resolve, addons=(self.addon.name,))

    def verify(self, what: str, pinned: str, found: str) -> None:
        if found != pinned:
            raise NodeimgError(
                f"{what} has changed: {LOCK_NAME} pins {pinned}, but it is now {found}",
                f"If that is expected, run `nodeimg lock --update {self.addon.name}`.",
            )

    def url_key(self, source: UrlSource) -> str:
        """The lock holds no query or header, so URLs that have them go by their place instead."""
        shown = redact(source.url)
        if not source.headers and "?" not in source.url:
            return shown
        if source not in self._urls:
            self._urls.append(source)
        place = [other for other in self._urls if redact(other.url) == shown].index(source)
        return f"{shown} ({self.addon.name}{f', {place + 1}' if place else ''})"
