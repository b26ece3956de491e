"""A value of addons.yaml that remembers where it was written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nodeimg.support.disk import unreadable
from nodeimg.support.errors import InvalidInput, Location, NodeimgError, Problem
from nodeimg.support.placeholders import AT_BOOT, as_text, substitute
from nodeimg.support.yaml.documents import Document


@dataclass(frozen=True)
class Located:
    """Paths in the value are relative to `folder`. A catalog's values have a Location as source."""

    value: Any = field(repr=False)
    source: Document | Location
    folder: Path
    path: tuple[str | int, ...] = ()

    @property
    def at(self) -> Location:
        return self.source if isinstance(self.source, Location) else self.source.at(self.path)

    @property
    def first_line(self) -> Location:
        """Where the text starts, which for a block is the line after its key."""
        at = self.at
        is_block = "\n" in self.text and not isinstance(self.source, Location)
        return Location(at.file, (at.line or 1) + 1) if is_block else at

    @property
    def text(self) -> str:
        return as_text(self.value)

    @property
    def build_text(self) -> str:
        """The text of a value that the build itself needs, and so cannot leave to the node."""
        if late := too_late_for_build(self.text):
            raise self.error(*late)
        if isinstance(self.value, list | dict) or "\0" in self.text:
            raise self.error("must be a line of text")
        return self.text

    @property
    def file(self) -> Path:
        if "://" in self.text:
            raise self.error(
                "this takes the path of a local file, not a URL",
                "Download the file, and name the copy.",
            )
        return self.folder / self.build_text

    def __getitem__(self, step: str | int) -> Located:
        return replace(self, value=self.value[step], path=(*self.path, step))

    def fields(self) -> dict[str, Located]:
        """The entries of a mapping that are not null."""
        if not isinstance(self.value, dict):
            return {}
        return {key: self[key] for key, value in self.value.items() if value is not None}

    def get(self, key: str) -> Located:
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return replace(self, value=value, path=(*self.path, key))

    def items(self) -> list[Located]:
        """The items of a list; none for any other value."""
        count = len(self.value) if isinstance(self.value, list) else 0
        return [self[index] for index in range(count)]

    def filled(self, vars: Mapping[str, Any]) -> Located:
        """With `${vars.*}` filled. A problem is reported on the line of the innermost value."""
        try:
            return replace(self, value=substitute(self.value, vars, self.at))
        except InvalidInput:
            findings = Findings()
            for child in (*self.fields().values(), *self.items()):
                with findings.collect():
                    child.filled(vars)
            findings.raise_any()
            raise

    def error(self, message: str, remedy: str | None = None) -> NodeimgError:
        return NodeimgError(message, remedy, at=self.at)


class Findings:
    """Gathers problems, so that one run reports them all."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def add(self, error: NodeimgError, at: Location | None = None) -> None:
        self.problems += error.placed(at)

    @contextmanager
    def collect(self, node: Located | None = None) -> Iterator[None]:
        """Ends the block at its first error. One with no place of its own gets that of `node`."""
        try:
            yield
        except NodeimgError as error:
            self.add(error, node.at if node else None)
        except OSError as error:
            self.add(unreadable(error), node.at if node else None)

    def raise_any(self) -> None:
        if self.problems:
            raise InvalidInput(sorted(dict.fromkeys(self.problems), key=_place))


def too_late_for_build(text: str) -> tuple[str, str] | None:
    """The message and remedy for a value that the build needs, if only the node could fill it."""
    for match in AT_BOOT.finditer(text):
        if not match["escape"]:
            message = f"{match[0]} is filled at boot, but this value is needed for the build"
            return message, "Use a variable, ${vars.NAME}, and give it with --set."
    return None


def merged(under: Any, over: Any) -> Any:
    """Mappings merge key by key; any other value of `over` replaces the one under it."""
    if not (isinstance(under, Mapping) and isinstance(over, Mapping)):
        return over
    return {**under, **{key: merged(under.get(key), value) for key, value in over.items()}}


def _place(problem: Problem) -> tuple[str, int]:
    return (problem.at.file, problem.at.line or 0) if problem.at else ("", 0)
