"""What a schema asks of one value: its type, format, pattern and bounds."""

from __future__ import annotations

import ipaddress
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding
from nodeimg.kube.model import Json
from nodeimg.kube.patterns import go_pattern
from nodeimg.support.placeholders import filled_at_boot
from nodeimg.support.spelling import did_you_mean

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "object": (dict,),
    "array": (list,),
}
_CALLED = {
    str: "a string",
    int: "a whole number",
    float: "a fraction",
    bool: "a boolean",
    dict: "a mapping",
    list: "a list",
    type(None): "empty",
}
_QUANTITY = re.compile(r"[-+]?\d*(\.\d*)?([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d(.\d+)?(Z|[-+]\d\d:\d\d)", re.IGNORECASE)
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "fields"),
}


def is_filled_at_boot(value: Any) -> bool:
    """Whether this is a string whose final text only the cluster knows."""
    return isinstance(value, str) and filled_at_boot(value)


def type_fault(value: Any, schema: Json, path: FieldPath) -> Finding | None:
    if schema.get("x-quantity"):
        return _quantity_fault(value, path)
    either = schema.get("x-kubernetes-int-or-string")
    wanted = (int, str) if either else _TYPES.get(schema.get("type", ""))
    if wanted is None or type(value) in wanted or (value is None and schema.get("nullable")):
        return None
    if isinstance(value, bool) and schema.get("x-or-boolean"):
        return None
    called = "a number" if float in wanted else " or ".join(_CALLED[kind] for kind in wanted)
    message = f"must be {called}, but is {_CALLED[type(value)]}"
    return Finding(path, message, _type_remedy(value, wanted), "shape")


def _type_remedy(value: Any, wanted: tuple[type, ...]) -> str | None:
    if value is None:
        return "Remove the item, or give it a value."
    if is_filled_at_boot(value):
        return "A ${cluster.*} or ${input.*} is always a string, so it fits only where one does."
    if str in wanted and isinstance(value, bool):
        return "Quote it: YAML reads a bare yes, no, on, off, y or n as a boolean too."
    if str in wanted and isinstance(value, int | float):
        return "Quote it."
    if list in wanted:
        return "Start each item with `- `."
    if dict in wanted:
        return "Write its fields as `name: value`, with a space after the colon and no `- `."
    if not isinstance(value, str):
        return "Write a single value."
    if re.fullmatch(r"(?i)[-+]?[0-9.]+|true|false", value):
        return "Write it without quotes."
    return "Write true or false." if bool in wanted else "Write it in digits, with no unit."


def _quantity_fault(value: Any, path: FieldPath) -> Finding | None:
    if type(value) in (int, float) or is_filled_at_boot(value):
        return None
    if isinstance(value, str) and value and _QUANTITY.fullmatch(value.strip()):
        return None
    remedy = "Write a number with an optional unit, such as 250m, 64Mi or 1G."
    return Finding(path, "is not a quantity", remedy, "shape")


def check_value(value: Any, schema: Json, path: FieldPath) -> Iterator[Finding]:
    if is_filled_at_boot(value):
        return
    if schema.get("enum") and value not in schema["enum"]:
        yield not_among(value, schema["enum"], path)
    if isinstance(value, str):
        yield from _check_text(value, schema, path)
    elif isinstance(value, dict):
        for key in schema.get("required") or ():
            if key not in value:
                yield missing((*path, key))
    elif type(value) in (int, float):
        yield from _check_number(value, schema, path)
    if type(value) in _SIZES:
        keyword, unit = _SIZES[type(value)]
        if len(value) < (least := schema.get(f"min{keyword}") or 0):
            yield Finding(path, f"has too few {unit}: the least is {least}")
        if (most := schema.get(f"max{keyword}")) is not None and len(value) > most:
            yield Finding(path, f"has too many {unit}: the most is {most}")


def missing(path: FieldPath) -> Finding:
    return Finding(path, "is required", f"Add `{path[-1]}`.")


def not_among(value: Any, choices: list[Any], path: FieldPath) -> Finding:
    names = [c if isinstance(c, str) and c else json.dumps(c) for c in choices]
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return Finding(path, f"must be one of {listed}", did_you_mean(str(value), names), "choice")


def _check_text(text: str, schema: Json, path: FieldPath) -> Iterator[Finding]:
    pattern = go_pattern(schema["pattern"]) if schema.get("pattern") else None
    if pattern and not pattern.search(text):
        yield Finding(path, f"must match the pattern {schema['pattern']}")
    if schema.get("format") in _FORMATS:
        fits, called, remedy = _FORMATS[schema["format"]]
        if not fits(text):
            yield Finding(path, f"is not {called}", remedy)


def _check_number(number: float, schema: Json, path: FieldPath) -> Iterator[Finding]:
    for bound, sign, words in (
        ("Minimum", -1, ("at least", "more than")),
        ("Maximum", 1, ("at most", "less than")),
    ):
        limit, strict = schema.get(bound.lower()), bool(schema.get(f"exclusive{bound}"))
        if limit is not None and (sign * (number - limit) > 0 or (strict and number == limit)):
            yield Finding(path, f"must be {words[strict]} {limit}")
    step = schema.get("multipleOf")
    if isinstance(step, int) and step > 0 and isinstance(number, int) and number % step:
        yield Finding(path, f"must be a multiple of {step}")


def _is_base64(text: str) -> bool:
    text = text.replace("\n", "").replace("\r", "")
    return len(text) % 4 == 0 and bool(_BASE64.fullmatch(text))


def _is_address(text: str, separator: str = "", *, prefix: bool = False) -> bool:
    """The server's parser takes leading zeros, and Python's does not."""
    try:
        ipaddress.ip_interface(re.sub(r"\b0+(?=\d)", "", text))
    except ValueError:
        return False
    return separator in text and ("/" in text) == prefix


_FORMATS: dict[str, tuple[Callable[[str], object], str, str | None]] = {
    "byte": (_is_base64, "base64", "Encode it. A Secret takes plain text under stringData."),
    "date-time": (_TIME.match, "a time", "Write it as 2025-01-31T12:00:00Z."),
    "ipv4": (lambda text: _is_address(text, "."), "an IPv4 address", None),
    "ipv6": (lambda text: _is_address(text, ":"), "an IPv6 address", None),
    "cidr": (lambda text: _is_address(text, prefix=True), "a CIDR range", "Write 10.0.0.0/8."),
}
