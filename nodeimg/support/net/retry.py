"""Trying again after the failures that time cures."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from nodeimg.support.errors import Unavailable

T = TypeVar("T")

_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 60


class Transient(Unavailable):
    """A failure worth up to `attempts` tries, with the `pause` that the server asked for."""

    def __init__(
        self, message: str, remedy: str | None = None, *, attempts: int = 6, pause: float = 0
    ) -> None:
        super().__init__(message, remedy)
        self.attempts, self.pause = attempts, pause


def retrying(attempt: Callable[[], T], done: Callable[[], int] = lambda: 0) -> T:
    """The first result of `attempt`. A try that takes `done()` further than ever is not counted."""
    failures, furthest = 0, done()
    while True:
        try:
            return attempt()
        except Transient as error:
            if done() > furthest:
                failures, furthest = 0, done()
                continue
            failures += 1
            if failures >= error.attempts or error.pause > _LONGEST_PAUSE:
                error.attempts = 0  # An outer `retrying` must not multiply the tries.
                raise
            time.sleep(max(error.pause, _FIRST_PAUSE * 2 ** (failures - 1)))


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or a date."""
    from email.utils import parsedate_to_datetime

    try:
        if header.isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0
