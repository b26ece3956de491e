"""YAML and JSON, read as kubectl reads them. No message quotes the input: it may be a Secret."""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import orjson
import yaml

from nodeimg.support import limits
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.yaml import scalars
from nodeimg.support.yaml.builder import Builder, Mark, Marks

NO_BREAK_SPACES = "Replace the no-break spaces here, as from a web page, by plain ones."

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Source:
    """Knows where each value was written. Few runs ask, so it parses again when one does."""

    data: bytes = field(repr=False)
    at: Location

    @cached_property
    def _marked(self) -> tuple[dict[int, Any], Marks]:
        marks: Marks = {}
        # Some JSON is not YAML: its values then have no line but their document's.
        with suppress(NodeimgError):
            return dict(enumerate(value for value, _ in _yaml(self.data, self.at, marks))), marks
        return {}, marks

    def marks_along(self, index: int, path: Sequence[str | int]) -> Iterator[Mark]:
        """The mark of each step of `path` in a document, for as long as the path exists."""
        if not path:
            return
        documents, marks = self._marked
        value: Any = documents.get(index)
        for step in path:
            if (mark := marks.get(id(value), {}).get(step)) is None:
                return
            yield mark
            value = value[step]


@dataclass(frozen=True)
class Document:
    """`value` is plain JSON data, no part of which is shared. `line` is where it starts."""

    value: Any = field(repr=False)
    line: int
    source: Source
    index: int

    def line_of(self, path: Sequence[str | int] = ()) -> int:
        """The line of the key or item at `path`, or of the nearest parent that exists."""
        marks = list(self.source.marks_along(self.index, path))
        return marks[-1].line if marks else self.line

    def at(self, path: Sequence[str | int] = ()) -> Location:
        return Location(self.source.at.file, self.line_of(path))

    def text_of(self, path: Sequence[str | int]) -> str | None:
        """The scalar at `path` as it was typed, less its quotes: "1.30", not 1.3."""
        marks = list(self.source.marks_along(self.index, path))
        return marks[-1].text if marks and len(marks) == len(path) else None


def load_documents(data: bytes, at: Location) -> list[Document]:
    """The documents that are not empty. `at.line`, if set, is the line that `data` starts on."""
    if len(data) > limits.MAX_SOURCE_BYTES:
        raise limits.too_large(at)
    found = _json(data, at) or _yaml(data, at)
    if len(found) > limits.MAX_OBJECTS:
        raise limits.too_many(at)
    source = Source(data, at)
    return [Document(value, line, source, index) for index, (value, line) in enumerate(found)]


def _json(data: bytes, at: Location) -> list[tuple[Any, int]]:
    """Like kubectl, takes what starts with a bracket for a stream of JSON values if it is one."""
    # With this many commas it may be past the limit on values, which the YAML reader counts.
    if not _JSON_START.match(data) or data.count(b",") > limits.MAX_VALUES // 2:
        return []
    try:
        return list(islice(_json_stream(data.decode("utf-8-sig"), at), limits.MAX_OBJECTS + 1))
    except (ValueError, orjson.JSONEncodeError):
        return []
    except RecursionError:
        raise limits.too_deep(at) from None


def _json_stream(text: str, at: Location) -> Iterator[tuple[Any, int]]:
    decoder = json.JSONDecoder(
        parse_int=scalars.plain, parse_float=scalars.plain, parse_constant=scalars.plain
    )
    line, start, end = at.line or 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        value, end = decoder.raw_decode(text, start)
        if nests_too_deep(value):
            raise limits.too_deep(Location(at.file, line))
        orjson.dumps(value)  # Refuses half of a surrogate pair.
        yield value, line


def nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def _yaml(data: bytes, at: Location, marks: Marks | None = None) -> list[tuple[Any, int]]:
    try:
        return list(Builder(data, at, marks).documents())
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data, at) from None
    except yaml.reader.ReaderError as error:
        line = (at.line or 1) + data.count(b"\n", 0, error.position)
        raise NodeimgError(
            f"is not UTF-8 text: {error.reason}",
            "Save it as UTF-8, with no control characters.",
            at=Location(at.file, line),
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes, at: Location) -> NodeimgError:
    first = at.line or 1
    unfinished = "end of stream" in str(error.problem) or "expected ':'" in str(error.problem)
    mark = (unfinished and error.context_mark) or error.problem_mark
    index = mark.line if mark else 0
    where = Location(at.file, first + index)
    if "nesting depth" in str(error.problem):
        return limits.too_deep(where)
    message = f"is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != index:
        message += f" ({error.context} that starts on line {first + error.context_mark.line})"
    lines = data.removeprefix(BOM_UTF8).split(b"\n", index + 1)[: index + 1]
    return NodeimgError(message, _syntax_remedy(lines[-2:]), at=where)


def _syntax_remedy(lines: list[bytes]) -> str:
    """Gets the line at fault, after the one before it, where the cause often lies."""
    line = lines[-1]
    if any(text.startswith(BOM_UTF8) for text in lines):
        return "Remove the byte order mark that joining two files left in the middle."
    if re.match(rb" *\t", line):
        return "Indent with spaces, not tabs."
    if any(b"\xc2\xa0" in text for text in lines):
        return NO_BREAK_SPACES
    if line.startswith(b"```"):
        return "Remove the ``` lines of Markdown around it."
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
        return "Resolve the merge conflict."
    if b"{{" in line:
        return "If this is a chart's template, list the chart under `helm:`. Else quote the value."
    return "Check the indentation, and quote any value that holds `: ` or starts with a symbol."
