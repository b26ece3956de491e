"""How long work reports on itself. This base class is silent; the CLI's subclasses draw."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nodeimg.support.redaction import redact_text

Task = AbstractContextManager[Callable[[int], None]]


class Progress:
    """Safe to call from any thread."""

    def note(self, text: str) -> None:
        """Something the user should know, such as which base was taken."""

    def warn(self, text: str) -> None:
        """Something that is probably a mistake."""

    def task(self, title: str, total: int | None = None) -> Task:
        """A piece of work, of `total` bytes if known. Yields a function that adds bytes done."""
        return nullcontext(lambda _: None)

    def addons(self) -> AbstractContextManager[Callable[[Mapping[str, Any]], None]]:
        """A wait for a cluster. Yields a function that takes each status, as the node gives it."""
        return nullcontext(lambda _: None)


class Redacting(Progress):
    """Keeps the credentials in URLs from another Progress."""

    def __init__(self, listener: Progress) -> None:
        self._listener = listener

    def note(self, text: str) -> None:
        self._listener.note(redact_text(text))

    def warn(self, text: str) -> None:
        self._listener.warn(redact_text(text))

    def task(self, title: str, total: int | None = None) -> Task:
        return self._listener.task(redact_text(title), total)

    def addons(self) -> AbstractContextManager[Callable[[Mapping[str, Any]], None]]:
        return self._listener.addons()
