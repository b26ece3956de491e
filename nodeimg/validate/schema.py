"""A value against an OpenAPI schema, as the API server judges it.

A JSON Schema library would differ: the server refuses unknown fields by default, takes null for
absent, reads patterns as RE2, and knows lists whose items have keys.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from nodeimg.kube.fields import FieldPath, Finding, dig
from nodeimg.kube.model import Json
from nodeimg.support.placeholders import may_be_filled
from nodeimg.support.spelling import did_you_mean
from nodeimg.support.yaml.documents import NO_BREAK_SPACES
from nodeimg.validate.constraints import check_value, is_filled_at_boot, type_fault

# Marks a list of a built-in kind whose items the server does not let repeat.
UNIQUE = "x-unique"
PRESERVES = "x-kubernetes-preserve-unknown-fields"
_ANY_TEXT = {"type": "string"}
_EMBEDDED = "x-kubernetes-embedded-resource"
_TYPED: Json = {
    PRESERVES: True,
    "required": ["apiVersion", "kind"],
    "properties": {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object", PRESERVES: True},
    },
}
_TYPES = {"string": str, "object": dict, "array": list, "boolean": bool, "integer": int}


@dataclass
class Checker:
    """Collects `findings`.

    `custom`: the schema is a CRD's. `values`: check more than types and names of fields.
    `closed`: a field that the schema does not name is a fault.
    """

    findings: list[Finding]
    custom: bool = False
    values: bool = True
    closed: bool = True
    _sound_texts: set[tuple[int, str]] = field(default_factory=set)

    def check(self, value: Any, schema: Json, path: FieldPath) -> None:
        kind = type(value)
        if kind is not _TYPES.get(schema.get("type", "")):
            if fault := type_fault(value, schema, path):
                self.findings.append(fault)
                return
            if value is None:
                return
        if kind is dict:
            self._check_mapping(value, schema, path)
        elif kind is list:
            self._check_list(value, schema, path)
        if self.values and (self.custom or "x-checks" in schema or "format" in schema):
            self._check_rules(value, schema, path)

    def _check_rules(self, value: Any, schema: Json, path: FieldPath) -> None:
        if self.custom or "format" in schema:
            self.findings += check_value(value, schema, path)
        if self.custom:
            self.findings += self._check_alternatives(value, schema, path)
            if schema.get(_EMBEDDED):
                self.check(value, _TYPED, path)
        elif not is_filled_at_boot(value):
            for rule in schema.get("x-checks", ()):
                self.findings += rule(value, path)

    def _check_mapping(self, mapping: Json, schema: Json, path: FieldPath) -> None:
        fields = schema.get("properties") or {}
        others = schema.get("additionalProperties")
        for key, value in mapping.items():
            inner = fields.get(key, others)
            if type(inner) is dict:
                if type(value) is not str:
                    if value is not None:
                        self.check(value, inner, (*path, key))
                elif inner != _ANY_TEXT and (id(inner), value) not in self._sound_texts:
                    self._check_text(value, inner, (*path, key))
            elif not inner and self.closed and not _takes_unknown(schema, key):
                self.findings.append(_unknown(mapping, key, fields, path))

    def _check_text(self, text: str, schema: Json, path: FieldPath) -> None:
        """A CRD says `type: string` thousands of times, and one verdict serves for all."""
        before = len(self.findings)
        self.check(text, schema, path)
        if len(self.findings) == before:
            self._sound_texts.add((id(schema), text))

    def _check_list(self, items: list[Any], schema: Json, path: FieldPath) -> None:
        inner = schema.get("items") or {}
        for index, item in enumerate(items):
            if item is None and not self.custom:
                # Go decodes a null item as an empty one.
                item = _TYPES.get(inner.get("type", ""), int)()
            self.check(item, inner, (*path, index))
        if schema.get("x-kubernetes-list-type") in ("map", "set"):
            is_refused = self.values and (self.custom or UNIQUE in schema)
            self.findings += _check_keys(items, schema, path, is_refused)

    def _check_alternatives(self, value: Any, schema: Json, path: FieldPath) -> Iterator[Finding]:
        if not ("allOf" in schema or "anyOf" in schema or "oneOf" in schema or "not" in schema):
            return
        if may_be_filled(orjson.dumps(value)):
            return

        def faults(alternative: Json | None) -> list[Finding]:
            checker = Checker([], custom=True, closed=False)
            checker.check(value, alternative or {}, path)
            return checker.findings

        for alternative in schema.get("allOf") or ():
            yield from faults(alternative)
        for keyword in ("anyOf", "oneOf"):
            results = [faults(alternative) for alternative in schema.get(keyword) or ()]
            if results and all(results):
                yield _fits_none(results, path)
            elif keyword == "oneOf" and results.count([]) > 1:
                yield Finding(path, "fits several forms that exclude each other", "Keep only one.")
        if schema.get("not") and not faults(schema["not"]):
            yield Finding(path, "has a form that its CRD forbids")


def _takes_unknown(schema: Json, key: str) -> bool:
    if schema.get(PRESERVES) or not schema:
        return True
    return key in _TYPED["properties"] and bool(schema.get(_EMBEDDED))


def _unknown(mapping: Json, key: str, fields: Json, path: FieldPath) -> Finding:
    remedy = did_you_mean(key, fields) or _home_of(key, mapping, fields)
    if key.startswith("\xa0"):
        remedy = NO_BREAK_SPACES
    return Finding((*path, key), "is not a known field", remedy, "field")


def _home_of(key: str, mapping: Json, fields: Json) -> str:
    for name, inner in fields.items():
        if name in mapping and key in (dig(dig(inner, "items") or inner, "properties") or ()):
            return f"It belongs under `{name}`: indent it further."
    if 0 < len(fields) <= 8:
        return f"The fields here are {', '.join(fields)}."
    return "Check its indentation, or remove it."


def _check_keys(
    items: list[Any], schema: Json, path: FieldPath, is_refused: bool
) -> Iterator[Finding]:
    keys = schema.get("x-kubernetes-list-map-keys")
    seen: dict[bytes, int] = {}
    for index, item in enumerate(items):
        at, identity = (*path, index), item
        if keys and isinstance(item, dict):
            # The one key of a built-in list that has a default is a port's protocol.
            identity = [item.get(key, "TCP" if key == "protocol" else None) for key in keys]
        first = seen.setdefault(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS), index)
        if first != index:
            same = f"has the same {' and '.join(keys)} as" if keys else "repeats"
            remedy = "Keep one of them."
            if path[-1] == "env" and not is_refused:
                remedy = "The last value counts. Keep one of them."
            yield Finding(at, f"{same} item {first}", remedy, "rule" if is_refused else "key")
        elif item is None or (keys and isinstance(item, dict) and None in identity):
            message = f"has no {keys[0]}" if keys else "is empty"
            yield Finding(at, message, "Remove the item.", "key")


def _fits_none(results: list[list[Finding]], path: FieldPath) -> Finding:
    firsts = [findings[0] for findings in results[:6]]
    causes = (f"{'.'.join(map(str, f.path[len(path) :]))} {f.message}".strip() for f in firsts)
    remedy = f"Either {', or '.join(dict.fromkeys(causes))}."
    return Finding(path, "fits none of the forms that its CRD allows", remedy)
