"""Paths into an object, and what is wrong at the end of one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

FieldPath = tuple[str | int, ...]

_SIMPLE_KEY = re.compile(r"[\w$-]+")


@dataclass(frozen=True)
class Finding:
    """Never quotes a value from the object, which may be secret.

    `cause` is "shape" where the server cannot decode the value, "field" or "choice" where it does
    not know a name, which another release may, "key" for a list item that the server stores but
    that server-side apply cannot tell from the others, and else "rule".
    """

    path: FieldPath
    message: str
    remedy: str | None = None
    cause: Literal["shape", "field", "choice", "key", "rule"] = "rule"


def spell(path: FieldPath) -> str:
    """As in spec.containers[0].image or metadata.labels[app.kubernetes.io/name]."""
    steps = (
        f".{step}" if isinstance(step, str) and _SIMPLE_KEY.fullmatch(step) else f"[{step}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def dig(value: Any, *path: str | int) -> Any:
    """What lies at `path`, or None. Safe on objects that failed their schema."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def without(value: Any, path: FieldPath) -> Any:
    """A copy with no field at `path`. It shares all that is not on the way there."""
    step, copy = path[0], value.copy()
    if len(path) > 1:
        copy[step] = without(value[step], path[1:])
    else:
        del copy[step]
    return copy


def items_at(value: Any, *path: str | int) -> list[tuple[int, dict[str, Any]]]:
    """The mappings in the list at `path`, with their positions."""
    found = dig(value, *path)
    items = enumerate(found) if isinstance(found, list) else ()
    return [(index, item) for index, item in items if isinstance(item, dict)]


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """`value` and all that it holds, in the order written."""
    pending = [(path, value)]
    while pending:
        path, value = pending.pop()
        yield path, value
        if isinstance(value, dict):
            pending += [((*path, key), value[key]) for key in reversed(value)]
        elif isinstance(value, list):
            pending += [((*path, index), value[index]) for index in reversed(range(len(value)))]
