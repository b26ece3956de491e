"""Trying again after the failures that time cures."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from nodeimg.support.errors import Unavailable

T = TypeVar("T")

_FIRST_PAUSE = 0.2
_PATIENCE_SECONDS = 60
_WIDEST_GAP = 2


class Transient(Unavailable):
    """A failure worth up to `attempts` tries, with the `pause` that the server asked for.

    A request that is `rate_limited` is tried for a minute, however many tries that takes.
    """

    def __init__(
        self,
        message: str,
        remedy: str | None = None,
        *,
        attempts: int = 6,
        pause: float = 0,
        rate_limited: bool = False,
    ) -> None:
        super().__init__(message, remedy)
        self.attempts, self.pause, self.rate_limited = attempts, pause, rate_limited


def retrying(attempt: Callable[[], T], done: Callable[[], int] = lambda: 0) -> T:
    """The first result of `attempt`. A try that takes `done()` further than ever is not counted."""
    failures, furthest, since = 0, done(), monotonic()
    while True:
        try:
            return attempt()
        except Transient as error:
            if done() > furthest:
                failures, furthest, since = 0, done(), monotonic()
                continue
            failures += 1
            patient = error.rate_limited and monotonic() - since < _PATIENCE_SECONDS
            if (failures >= error.attempts and not patient) or error.pause > _PATIENCE_SECONDS:
                # An outer `retrying` must not multiply the tries.
                error.attempts, error.rate_limited = 0, False
                raise
            # A server's Throttle paces what is rate limited.
            backoff = _FIRST_PAUSE * (1 if error.rate_limited else 2 ** min(failures - 1, 4))
            # Jitter keeps threads, and the jobs of a matrix, from coming back together.
            time.sleep(error.pause + backoff * random.SystemRandom().uniform(0.5, 1.5))


class Throttle:
    """Spaces out the requests of all threads to one server, once it has answered 429."""

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._gap = self._last_turn = self._widened = self._closed_until = 0.0

    def wait(self) -> float:
        """Gives the time at which the caller's turn came."""
        with self._queue:
            while (left := max(self._last_turn + self._gap, self._closed_until) - monotonic()) > 0:
                time.sleep(left)
            self._last_turn = monotonic()
            return self._last_turn

    def slow_down(self, turn: float, pause: float) -> None:
        """Requests that set out together and were refused together count as one."""
        if turn > self._widened:
            self._widened = monotonic()
            self._gap = min(max(1.5 * self._gap, _FIRST_PAUSE), _WIDEST_GAP)
        if pause <= _PATIENCE_SECONDS:
            self._closed_until = monotonic() + pause

    def speed_up(self) -> None:
        self._gap *= 0.9


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or a date."""
    from email.utils import parsedate_to_datetime

    try:
        if header.isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0
