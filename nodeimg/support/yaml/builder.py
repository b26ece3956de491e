"""JSON values built straight from libyaml's events, which is quicker than PyYAML's loaders."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import orjson
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)
from yaml._yaml import CParser

from nodeimg.support import limits
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.yaml import scalars

# What a value costs beside its text, so that aliases of empty lists count too.
_VALUE_BYTES = 16


class Mark(NamedTuple):
    line: int
    text: str | None


# By the id of a mapping or list, then by key or index.
Marks = dict[int, dict[str | int, Mark]]


def _events(data: bytes, at: Location) -> Iterator[Any]:
    """The parser's events, then None. `islice` counts them at no cost to the reader."""

    def past_the_limit() -> Iterator[None]:
        raise limits.too_many_values(at)
        yield

    return chain(islice(iter(CParser(data).get_event, ...), limits.MAX_VALUES), past_the_limit())


class Builder:
    """Reads one stream. Fills `marks`, if given, with where each key and item was written."""

    def __init__(self, data: bytes, at: Location, marks: Marks | None) -> None:
        self._next: Any = _events(data, at).__next__
        self._at = at
        self._marks = marks
        self._plain: dict[str, scalars.Scalar] = {}
        self._anchors: dict[str, tuple[Any, str | None]] = {}
        self._extents: dict[int, tuple[int, int, Any]] = {}
        self._room = limits.MAX_SOURCE_BYTES - len(data)

    def documents(self) -> Iterator[tuple[Any, int]]:
        """Each document that is not empty, and its first line."""
        found: list[tuple[Any, int, bool]] = []
        started = 0
        while (event := self._next()) and len(found) <= limits.MAX_OBJECTS:
            if type(event) is DocumentStartEvent:
                if (started := started + 1) > limits.MAX_DOCUMENTS:
                    raise limits.too_many_documents(self._where(event))
                self._anchors.clear()
                room, first = self._room, self._next()
                if (value := self._value(first, 1)) is not None:
                    found.append((value, self._line(first), self._room != room))
        # Aliases are written out only now that all of them are known to fit.
        for value, line, aliased in found:
            unshare = aliased and self._marks is None
            yield (orjson.loads(orjson.dumps(value)) if unshare else value), line

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        if kind is ScalarEvent:
            value = self._plain.get(event.value)
            if value is None or event.style or event.tag:
                value = self._scalar(event)
        elif kind is AliasEvent:
            return self._alias(event, depth)
        elif depth > limits.MAX_DEPTH:
            raise limits.too_deep(self._where(event))
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._text(event)
        return value

    def _scalar(self, event: Any) -> scalars.Scalar:
        text: str = event.value
        try:
            if event.tag:
                return scalars.tagged(event.tag, text)
            if event.style:
                return text
            if text not in self._plain:
                self._plain[text] = scalars.plain(text)
            return self._plain[text]
        except scalars.BadScalar as error:
            raise self._invalid(event, str(error)) from None

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        marks = self._start_marks(mapping)
        while type(key_event := self._next()) is not MappingEndEvent:
            key = self._value(key_event, depth)
            if type(key) is not str:
                key = self._key(key, key_event)
            event = self._next()
            if key == "<<" and not getattr(key_event, "style", None):
                self._merge(mapping, self._value(event, depth), event)
                continue
            if key == "kind" and depth == 2 and {"kind", "metadata"} <= mapping.keys():
                raise self._run_together(key_event)
            mapping[key] = self._value(event, depth)
            if marks is not None:
                marks[key] = Mark(self._line(key_event), self._text(event))
        return mapping

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        marks = self._start_marks(items)
        while type(event := self._next()) is not SequenceEndEvent:
            if marks is not None:
                marks[len(items)] = Mark(self._line(event), self._text(event))
            items.append(self._value(event, depth))
        return items

    def _start_marks(self, container: object) -> dict[str | int, Mark] | None:
        if self._marks is None:
            return None
        self._marks[id(container)] = {}
        return self._marks[id(container)]

    def _key(self, value: object, event: Any) -> str:
        try:
            return scalars.as_key(value)
        except scalars.BadScalar as error:
            raise self._invalid(event, str(error)) from None

    def _merge(self, mapping: dict[str, Any], merged: Any, event: Any) -> None:
        """Unlike in the YAML standard, a merge overrides the keys written before it."""
        for other in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self._invalid(event, "`<<` takes a mapping or a list of mappings")
            mapping.update(other)
            if self._marks is not None:
                self._marks[id(mapping)].update(self._marks[id(other)])

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._invalid(event, "a value starts with `*`, but no anchor has that name")
        value, _ = self._anchors[event.anchor]
        size, height = self._extent(value)
        self._room -= size
        if self._room < 0:
            raise limits.too_aliased(self._where(event))
        if depth - 1 + height > limits.MAX_DEPTH:
            raise limits.too_deep(self._where(event))
        return value

    def _extent(self, value: Any) -> tuple[int, int]:
        """The size and the levels of nesting that `value` has once it is written out."""
        if not isinstance(value, dict | list):
            return _VALUE_BYTES + (len(value) if isinstance(value, str) else 0), 0
        if id(value) not in self._extents:
            size, height = _VALUE_BYTES, 0
            for child in (*value, *value.values()) if isinstance(value, dict) else value:
                child_size, child_height = self._extent(child)
                size, height = size + child_size, max(height, child_height)
            # Holding the value keeps its id from being used again.
            self._extents[id(value)] = size, height + 1, value
        return self._extents[id(value)][:2]

    def _text(self, event: Any) -> str | None:
        if type(event) is AliasEvent:
            return self._anchors[str(event.anchor)][1]
        return getattr(event, "value", None)

    def _line(self, event: Any) -> int:
        return (self._at.line or 1) + int(event.start_mark.line)

    def _where(self, event: Any) -> Location:
        return Location(self._at.file, self._line(event))

    def _run_together(self, event: Any) -> NodeimgError:
        """kubectl would let the second object overwrite the first, and so lose it."""
        message = "starts a second object, but the `---` is missing"
        return NodeimgError(message, "Put a line of `---` between objects.", at=self._where(event))

    def _invalid(self, event: Any, cause: str) -> NodeimgError:
        return NodeimgError(
            f"is not valid YAML: {cause}",
            "If it is meant as text, quote it.",
            at=self._where(event),
        )
