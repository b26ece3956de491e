"""One addon's view of the lock."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from nodeimg.config.model import AddonSpec, UrlSource
from nodeimg.errors import NodeimgError
from nodeimg.lock import LOCK_NAME, Lock
from nodeimg.net import redact


@dataclass(frozen=True)
class Pins:
    lock: Lock
    addon: AddonSpec

    def pin(self, section: str, key: str, resolve: Callable[[], str]) -> str:
        return self.lock.pin(section, key, resolve, addons=(self.addon.name,))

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
        urls = (other for other in self.addon.sources if isinstance(other, UrlSource))
        alike = [other for other in urls if redact(other.url) == shown]
        place = alike.index(source) if source in alike else 0
        return f"{shown} ({self.addon.name}{f', {place + 1}' if place else ''})"
