"""The set of variables: from files and --set, with references among them resolved."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any

from nodeimg.config.node import Node, merged
from nodeimg.support.errors import ExitCode, Location, NodeimgError
from nodeimg.support.placeholders import PLACEHOLDER, as_text, substitute
from nodeimg.support.yaml import scalars

MAX_VALUE_BYTES = 1 << 20

_COMMAND_LINE = Location("--set")


def parse_sets(sets: Sequence[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in sets]
    for name, equals, _ in pairs:
        if not equals or not PLACEHOLDER.fullmatch(f"${{vars.{name}}}") or "" in name.split("."):
            raise NodeimgError("--set takes NAME=VALUE", code=ExitCode.USAGE)
    for name, _, value in pairs:
        if value != value.encode(errors="replace").decode():
            raise NodeimgError(f"the value of --set {name} is not UTF-8", code=ExitCode.USAGE)
    return {name: value for name, _, value in pairs}


def resolve_vars(layers: Sequence[Node], sets: Mapping[str, str]) -> dict[str, Any]:
    """`layers` are `vars` mappings, of which a later one wins."""
    layers = [layer for layer in layers if layer.value]
    raw: dict[str, Any] = reduce(merged, (layer.value for layer in layers), {})
    places = {name: layer[name].at for layer in layers for name in layer.value}
    for name, text in sets.items():
        steps = name.split(".")
        declared: Any = raw
        for step in steps:
            declared = declared.get(step) if isinstance(declared, dict) else None
        value = reduce(lambda inner, step: {step: inner}, steps[::-1], _typed(text, declared))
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
