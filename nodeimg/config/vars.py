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


class CommandLineText(str):
    """A value of --set: a number or a boolean if it reads as one, unless declared as text."""


class Variables(dict[str, Any]):
    """Resolved variables. `overridden` holds the dotted names whose values the caller gave."""

    overridden: tuple[str, ...] = ()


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


def resolve_vars(mappings: Sequence[Located], sets: Mapping[str, Any]) -> Variables:
    """`mappings` are `vars` mappings, of which a later one wins."""
    mappings = [mapping for mapping in mappings if mapping.value]
    raw: dict[str, Any] = reduce(merged, (mapping.value for mapping in mappings), {})
    places = {name: mapping[name].at for mapping in mappings for name in mapping.value}
    for name, given in sets.items():
        steps = name.split(".")
        declared: Any = raw
        for step in steps:
            declared = declared.get(step) if isinstance(declared, dict) else None
        if isinstance(given, CommandLineText) and isinstance(declared, dict) and declared:
            raise NodeimgError(
                f"{name} is a mapping, which text cannot replace",
                f"Set one of its keys, as in --set {name}.{next(iter(declared))}=VALUE.",
                at=Location(f"--set {name}"),
            )
        typed = _typed(str(given), declared) if isinstance(given, CommandLineText) else given
        value = reduce(lambda inner, step: {step: inner}, steps[::-1], typed)
        raw, places[steps[0]] = merged(raw, value), Location(f"--set {name}")
    resolved = Variables()
    resolved.overridden = tuple(sets)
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


def used_in(text: str) -> list[str]:
    """The dotted name of each variable that the text refers to."""
    found = PLACEHOLDER.finditer(text)
    return [match["name"] for match in found if match["scope"] == "vars" and not match["escape"]]


def overlap(one: str, other: str) -> bool:
    """Whether two dotted names are the same, or one reaches into the other."""
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")


def _uses(value: Any) -> list[str]:
    return [name.partition(".")[0] for name in used_in(json.dumps(value))]


def _in_order_of_use(raw: Mapping[str, Any], places: Mapping[str, Location]) -> list[str]:
    graph = {name: [used for used in _uses(raw[name]) if used in raw] for name in raw}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1]
        message = f"variables refer to each other in a circle: {' -> '.join(circle)}"
        raise NodeimgError(message, at=places[circle[0]]) from None
