"""The I/O that one command hands down to the code that does its work."""

from __future__ import annotations

from dataclasses import dataclass

from nodeimg.cache import Cache
from nodeimg.lock import Lock
from nodeimg.net import Http
from nodeimg.progress import Progress


@dataclass(frozen=True)
class Context:
    cache: Cache
    lock: Lock
    http: Http
    progress: Progress
