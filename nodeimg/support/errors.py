"""Expected failures: each says where, what, and how to mend it, and holds no URL's login."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from nodeimg.support.redaction import redact_text


class ExitCode(IntEnum):
    INVALID = 1
    USAGE = 2
    UNAVAILABLE = 3
    NO_CLUSTER = 4
    NOT_NODEIMG = 5
    ADDON_FAILED = 6
    TIMEOUT = 7
    UNEXPECTED_PULL = 8
    INTERRUPTED = 130
    CLOSED_PIPE = 141


@dataclass(frozen=True)
class Location:
    """A place in the user's input. `file` is a path or a URL."""

    file: str
    line: int | None = None

    def __post_init__(self) -> None:
        _redact_fields(self, "file")

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Problem:
    """One finding about the input. An error stops the build; a warning or a note does not."""

    message: str
    at: Location | None = None
    remedy: str | None = None
    object: str | None = None
    field: str | None = None
    severity: Literal["error", "warning", "note"] = "error"

    def __post_init__(self) -> None:
        _redact_fields(self, "message", "remedy", "object", "field")

    def __str__(self) -> str:
        return ": ".join(str(p) for p in (self.at, self.object, self.field, self.message) if p)


def _redact_fields(frozen: Location | Problem, *names: str) -> None:
    for name in names:
        if text := getattr(frozen, name):
            object.__setattr__(frozen, name, redact_text(text))


Blamed = tuple[str, Problem]
"""A problem, after the name of the addon that it lies in."""


class NodeimgError(Exception):
    """A failure that the CLI prints without a traceback."""

    def __init__(
        self,
        message: str,
        remedy: str | None = None,
        *,
        at: Location | None = None,
        code: ExitCode = ExitCode.INVALID,
    ) -> None:
        super().__init__(redact_text(message))
        self.problems: tuple[Problem, ...] = (Problem(message, at, remedy),)
        self.code = code

    def placed(self, at: Location | None) -> tuple[Problem, ...]:
        """The problems, with `at` for those that have no place of their own."""
        return tuple(replace(problem, at=problem.at or at) for problem in self.problems)

    def __str__(self) -> str:
        return "\n".join(f"{p}\n  {p.remedy}" if p.remedy else str(p) for p in self.problems)


class InvalidInput(NodeimgError):
    """Every problem that one pass over the input found."""

    def __init__(self, problems: Iterable[Problem], code: ExitCode = ExitCode.INVALID) -> None:
        super().__init__("invalid input", code=code)
        self.problems = tuple(problems)


class Unavailable(NodeimgError):
    """A server, the engine or a tool is missing, or did not do what was asked."""

    def __init__(
        self, message: str, remedy: str | None = None, *, at: Location | None = None
    ) -> None:
        super().__init__(message, remedy, at=at, code=ExitCode.UNAVAILABLE)


class UsageError(NodeimgError):
    """A command or a call was given what it cannot take."""

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message, remedy, code=ExitCode.USAGE)
