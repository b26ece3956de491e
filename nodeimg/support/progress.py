"""How long work reports on itself. This base class is silent; the CLI's subclasses draw."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Safe to call from any thread."""

    def note(self, text: str) -> None:
        """Something the user should know, such as which base was taken."""

    def warn(self, text: str) -> None:
        """Something that is probably a mistake."""

    @contextmanager
    def task(self, title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """A piece of work, of `total` bytes if known. Yields a function that adds bytes done."""
        yield lambda _: None
