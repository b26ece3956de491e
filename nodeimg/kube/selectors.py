"""Label selectors in their written form: `app=web,tier in (a, b),!legacy`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

Labels = Mapping[str, Any]

_KEY = r"[\w./-]+"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)"
    r"|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_COMMA_BETWEEN_TERMS = re.compile(r",(?![^()]*\))")


def parse_selector(text: str) -> Callable[[Labels], bool]:
    """Raises ValueError for text that is no selector."""
    terms = []
    for part in _COMMA_BETWEEN_TERMS.split(text) if text.strip() else ():
        if not (term := _TERM.fullmatch(part.strip())):
            raise ValueError(f"{part.strip()!r} is not a selector")
        terms.append(term)
    return lambda labels: all(_holds(term, labels) for term in terms)


def _holds(term: re.Match[str], labels: Labels) -> bool:
    if term["absent"]:
        return term["absent"] not in labels
    if not term["sign"] and not term["word"]:
        return term["key"] in labels
    values = [term["value"]] if term["sign"] else [v.strip() for v in term["values"].split(",")]
    negated = term["sign"] == "!=" or term["word"] == "notin"
    return (labels.get(term["key"]) in values) != negated


def selects(selector: Mapping[str, Any] | None, labels: Labels) -> bool:
    """Whether a selector in an object's form, with matchLabels and matchExpressions, holds."""

    def holds(term: Mapping[str, Any]) -> bool:
        key, operator = term["key"], str(term["operator"])
        if operator in ("Exists", "DoesNotExist"):
            return (key in labels) == (operator == "Exists")
        return (labels.get(key) in term["values"]) == (operator == "In")

    wanted = (selector or {}).get("matchLabels") or {}
    terms = (selector or {}).get("matchExpressions") or ()
    return wanted.items() <= labels.items() and all(map(holds, terms))
