"""The set of variables: from files and --set, with references among them resolved."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any

from nodeimg.config.located import Located, merged
from nodeimg.support.errors import ExitCode, Location, NodeimgError
from nodeimg.support.placeholders import PLACEHOLDER, as_text, substitute
from nodeimg.support.yaml import scalars

MAX_VALUE_BYTES = 1 << 20

_COMMAND_LINE = Location("--set")


class CommandLineText(str):
    """A value of --set: a number or a boolean if it reads as one, unless declared as text."""


def parse_sets(sets: Sequence[str]) -> dict[str, Any]:
    """Each NAME=VALUE, as `load_config` takes them in `vars`."""
    pairs = [text.partition("=") for text in sets]
    for name, equals, _ in pairs:
        if not equals or not _is_name(name):
            raise NodeimgError("--set takes NAME=VALUE", code=ExitCode.USAGE)
    return checked_overrides({name: CommandLineText(value) for name, _, value in pairs})


def checked_overrides(given: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's variables as plain JSON data, with paths as text."""
    checked = {}
    for name, value in given.items():
        if not isinstance(name, str) or not _is_name(name):
            raise NodeimgError(f"{name!r} is no name for a variable", code=ExitCode.USAGE)
        try:
            data = json.dumps(
                value, default=os.fspath, allow_nan=False, ensure_ascii=False
            ).encode()
        except UnicodeError:
            message = f"the value of --set {name} is not UTF-8"
            raise NodeimgError(message, code=ExitCode.USAGE) from None
        except (TypeError, ValueError, RecursionError):
            raise NodeimgError(
                f"the variable {name} has a value that YAML cannot hold",
                "Give text, a number, a boolean, or a list or dict of those.",
                code=ExitCode.USAGE,
            ) from None
        checked[name] = value if isinstance(value, CommandLineText) else json.loads(data)
    return checked


def _is_name(text: str) -> bool:
    return bool(PLACEHOLDER.fullmatch(f"${{vars.{text}}}")) and "" not in text.split(".")


def resolve_vars(layers: Sequence[Located], sets: Mapping[str, Any]) -> dict[str, Any]:
    """`layers` are `vars` mappings, of which a later one wins."""
    layers = [layer for layer in layers if layer.value]
    raw: dict[str, Any] = reduce(merged, (layer.value for layer in layers), {})
    places = {name: layer[name].at for layer in layers for name in layer.value}
    for name, given in sets.items():
        steps = name.split(".")
        declared: Any = raw
        for step in steps:
            declared = declared.get(step) if isinstance(declared, dict) else None
        typed = _typed(str(given), declared) if isinstance(given, CommandLineText) else given
        value = reduce(lambda inner, step: {step: inner}, steps[::-1], typed)
        raw, places[steps[0]] = merged(raw, value), _COMMAND_LINE
    resolved: dict[str, Any] = {}
    for name in _in_order_of_use(raw, places):
        size = sum(len(json.dumps(resolved.get(used))) for used in _uses(raw[name]))
        if size > MAX_VALUE_BYTES:
            message = f"${{vars.{name}}} takes in more than 1 MiB of other variables, the limit"
            raise NodeimgError(message, at=places[name])
        resolved[name] = substitute(raw[name], resolved, places[name])
    return resolved


def _typed(text: str, declared: Any) -> Any:
    """Text, unless it is a number or a boolean and the variable is not declared as text."""
    if isinstance(declared, str):
        return text
    try:
        value = scalars.plain(text)
    except scalars.BadScalar:
        return text
    both_boolean = isinstance(value, bool) and isinstance(declared, bool)
    return value if value is not None and (both_boolean or as_text(value) == text) else text


def _uses(value: Any) -> list[str]:
    found = PLACEHOLDER.finditer(json.dumps(value))
    return [m["name"].split(".")[0] for m in found if m["scope"] == "vars" and not m["escape"]]


def _in_order_of_use(raw: Mapping[str, Any], places: Mapping[str, Location]) -> list[str]:
    graph = {name: [used for used in _uses(raw[name]) if used in raw] for name in raw}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1]
        message = f"variables refer to each other in a circle: {' -> '.join(circle)}"
        raise NodeimgError(message, at=places[circle[0]]) from None
