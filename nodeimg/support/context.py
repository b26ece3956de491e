"""The I/O that one command hands down to the code that does its work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from nodeimg.support.cache import Cache, Key
from nodeimg.support.lock import Lock
from nodeimg.support.net import Http
from nodeimg.support.progress import Progress


@dataclass(frozen=True)
class Context:
    cache: Cache
    lock: Lock
    http: Http
    progress: Progress

    def latest(self, key: Key, look_up: Callable[[], str]) -> str:
        """What `look_up` gives now; offline, what it gave last, if it ever did."""
        if self.http.offline and (last := self.cache.recall(key)):
            return str(last)
        self.cache.remember(key, found := look_up())
        return found
