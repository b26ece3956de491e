"""The parts that rules are made of. As in Go, an empty value counts as a missing one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding, dig
from nodeimg.validate.constraints import is_filled_at_boot, missing, not_among

Rule = Callable[[Any, FieldPath], Iterable[Finding]]
"""Gets a value of the right type, whose own fields may be of any."""

Table = Mapping[str, Sequence[Rule]]

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"


def is_set(value: Any) -> bool:
    return value not in (None, "", [])


def required(*keys: str) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        return (missing((*path, key)) for key in keys if not is_set(value.get(key)))

    return rule


def any_of(*keys: str) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if not any(is_set(value.get(key)) for key in keys):
            yield Finding(path, f"needs one of {', '.join(keys)}", "Add one of them.")

    return rule


def exactly_one(*keys: str) -> Rule:
    return lambda value, path: (*any_of(*keys)(value, path), *at_most_one(*keys)(value, path))


def at_most_one(*keys: str) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        given = [key for key in keys if is_set(value.get(key))]
        if len(given) > 1:
            yield Finding((*path, given[1]), f"cannot go with {given[0]}", "Remove one of them.")

    return rule


def forbidden(key: str, reason: str) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if is_set(value.get(key)):
            yield Finding((*path, key), f"must not be set {reason}", "Remove it.")

    return rule


def when(key: str, values: Sequence[object], *rules: Rule) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if value.get(key) in values:
            for each in rules:
                yield from each(value, path)

    return rule


def inside(steps: str, *rules: Rule) -> Rule:
    """Applies `rules` to what lies at a dotted path, if that is a mapping."""

    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        inner = dig(value, *steps.split("."))
        if isinstance(inner, dict):
            for each in rules:
                yield from each(inner, (*path, *steps.split(".")))

    return rule


def field(key: str, *rules: Rule) -> Rule:
    """Applies `rules` to a string field, where they hold for only some uses of its type."""

    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if isinstance(text := value.get(key), str) and not is_filled_at_boot(text):
            for each in rules:
                yield from each(text, (*path, key))

    return rule


def among(*choices: str) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if value != "" and value not in choices:
            yield not_among(value, list(choices), path)

    return rule


def between(least: int, most: int = 2**31 - 1) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if isinstance(value, int) and not least <= value <= most:
            yield Finding(path, f"must be from {least} to {most}")

    return rule


def text(what: str, pattern: str, longest: int, remedy: str) -> Rule:
    def rule(value: Any, path: FieldPath) -> Iterator[Finding]:
        if not isinstance(value, str) or not value or is_filled_at_boot(value):
            return
        if len(value) > longest:
            yield Finding(path, f"is too long for {what}", f"Use at most {longest} characters.")
        elif not re.fullmatch(pattern, value, re.ASCII):
            yield Finding(path, f"is not valid as {what}", remedy)

    return rule


def entries(keys: Rule, values: Rule | None = None) -> Rule:
    def rule(mapping: Any, path: FieldPath) -> Iterator[Finding]:
        for key, value in mapping.items():
            yield from keys(key, (*path, key))
            yield from values(value, (*path, key)) if values else ()

    return rule


_ENDS = "with a letter or digit at each end."
dns_label = text("a name", _LABEL, 63, f"Use lower-case letters, digits and -, {_ENDS}")
subdomain = text("a name", _SUBDOMAIN, 253, f"Use lower-case letters, digits, - and ., {_ENDS}")
label_key = text(
    "a key",
    rf"({_SUBDOMAIN}/)?{_WORD}",
    317,
    f"After an optional example.com/, use up to 63 letters, digits, -, _ and ., {_ENDS}",
)
label_value = text("a label's value", _WORD, 63, f"Use letters, digits, -, _ and ., {_ENDS}")
labels = entries(label_key, label_value)
data_key = text("a key", r"[-.\w]+", 253, "Use letters, digits, -, _ and . only.")
port_name = text(
    "a port's name",
    r"(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*",
    15,
    "Write a number without quotes, or a name of lower-case letters, digits and -.",
)
port = between(1, 65535)
protocol = among("TCP", "UDP", "SCTP")
