"""`${vars.*}`, filled at build time, and `${cluster.*}` and `${input.*}`, filled in the node."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterable, Mapping
from copy import deepcopy
from typing import Any

from nodeimg.support.errors import InvalidInput, Location, Problem
from nodeimg.support.spelling import closest

CLUSTER_FACTS = (
    "name",
    "apiServerHost",
    "apiServerPort",
    "podSubnet",
    "serviceSubnet",
    "nodeIP",
    "loadBalancerRange",
    "loadBalancerRangeV6",
    "loadBalancerRanges",
)

PLACEHOLDER = re.compile(r"(?P<escape>\$?)\$\{(?P<scope>vars|cluster)\.(?P<name>[^${}\s]*)\}")
# What the node acts on. It takes one `$` off an escaped one, whatever the name.
AT_BOOT = re.compile(r"(?P<escape>\$?)\$\{(?P<scope>cluster|input)\.(?P<name>[^${}\s]*)\}")


def may_be_filled(data: bytes) -> bool:
    """Whether this text may hold a placeholder of the node's, or an escaped one."""
    return b"${cluster." in data or b"${input." in data


def filled_at_boot(text: str) -> bool:
    """Whether only the node knows the final text."""
    return "${" in text and any(not match["escape"] for match in AT_BOOT.finditer(text))


def facts_in(text: str) -> list[str]:
    return _names_in(text, "cluster")


def inputs_in(text: str) -> list[str]:
    """Declared or not."""
    return _names_in(text, "input")


def without_inputs(text: str, names: Container[str]) -> str:
    def kept(match: re.Match[str]) -> str:
        is_filled = match["scope"] == "input" and not match["escape"] and match["name"] in names
        return "" if is_filled else match[0]

    return AT_BOOT.sub(kept, text)


def _names_in(text: str, scope: str) -> list[str]:
    return [m["name"] for m in AT_BOOT.finditer(text) if m["scope"] == scope and not m["escape"]]


def substitute(value: Any, vars: Mapping[str, Any], at: Location) -> Any:
    """A copy of parsed data with `${vars.*}` filled, in keys too. Raises InvalidInput."""
    filler = _Filler(vars, at)
    filled = filler.data(value)
    if filler.problems:
        raise InvalidInput(dict.fromkeys(filler.problems))
    return filled


def as_text(value: Any) -> str:
    """A scalar as it reads inside a longer string."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value)


class _Filler:
    def __init__(self, vars: Mapping[str, Any], at: Location) -> None:
        self._vars = vars
        self._at = at
        self.problems: list[Problem] = []

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._string(value) if "${" in value else value
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, Mapping):
            return {self._key(key): self.data(item) for key, item in value.items()}
        return value

    def _key(self, key: Any) -> Any:
        return PLACEHOLDER.sub(self._text, key) if isinstance(key, str) and "${" in key else key

    def _string(self, text: str) -> Any:
        whole = PLACEHOLDER.fullmatch(text)
        if whole and whole["scope"] == "vars" and not whole["escape"]:
            return deepcopy(self._lookup(whole))
        return PLACEHOLDER.sub(self._text, text)

    def _text(self, match: re.Match[str]) -> str:
        if match["scope"] == "cluster":
            if not match["escape"] and match["name"] not in CLUSTER_FACTS:
                known = f"A cluster has {', '.join(CLUSTER_FACTS)}."
                self._unknown(match, CLUSTER_FACTS, known)
            return match[0]
        if match["escape"]:
            return match[0][1:]
        value = self._lookup(match)
        if isinstance(value, list | Mapping):
            message = f"{match[0]} is a list or a mapping, so it cannot be part of a string"
            self.problems.append(Problem(message, self._at, "Make it the whole value."))
            return match[0]
        return as_text(value)

    def _lookup(self, match: re.Match[str]) -> Any:
        value: Any = self._vars
        for step in match["name"].split("."):
            if not isinstance(value, Mapping) or step not in value:
                define = f"Define it under `vars`, or pass --set {match['name']}=VALUE."
                self._unknown(match, _dotted_names(self._vars), define)
                return match[0]
            value = value[step]
        return value

    def _unknown(self, match: re.Match[str], known: Iterable[str], otherwise: str) -> None:
        close = closest(match["name"], known, likeness=0.6)
        remedy = f"Did you mean ${{{match['scope']}.{close}}}?" if close else otherwise
        keep = f"To keep the text as it is, write ${match[0]}."
        self.problems.append(Problem(f"{match[0]} is not defined", self._at, f"{remedy} {keep}"))


def _dotted_names(vars: Mapping[str, Any]) -> Iterable[str]:
    for name, value in vars.items():
        yield name
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in _dotted_names(value))
