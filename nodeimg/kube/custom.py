"""What kubectl and the API server do to an object before it is validated: nulls and defaults."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import orjson

from nodeimg.kube.fields import FieldPath, dig


def field_schema(schema: Any, step: str | int) -> Any:
    """The schema of a field or an item; None if there is none."""
    if isinstance(step, int):
        return dig(schema, "items")
    inner = dig(schema, "properties", step) or dig(schema, "additionalProperties")
    return inner if isinstance(inner, dict) else None


def schemas_along(schema: Any, path: FieldPath) -> Iterator[Any]:
    """`schema`, then the schema of each step of `path`."""
    yield schema
    for step in path:
        yield (schema := field_schema(schema, step))


def holds_null(value: Any) -> bool:
    """Quick, and may also say so for a string that holds JSON."""
    return b'":null' in orjson.dumps(value)


def without_nulls(value: Any) -> Any:
    """As `kubectl apply` creates an object: with no null field at any depth. Null items stay."""
    if not isinstance(value, dict | list) or not holds_null(value):
        return value
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return {key: without_nulls(item) for key, item in value.items() if item is not None}


def without_ignored_nulls(value: Any, schema: Any, *, custom: bool) -> Any:
    """Less the nulls that mean nothing to the server. In a built-in kind's map, null means ""."""
    if not schema or not isinstance(value, dict | list) or not holds_null(value):
        return value
    if isinstance(value, list):
        return [without_ignored_nulls(item, schema.get("items"), custom=custom) for item in value]

    def is_ignored(key: str) -> bool:
        inner = field_schema(schema, key) if custom else dig(schema, "properties", key)
        return inner is not None and not inner.get("nullable")

    return {
        key: without_ignored_nulls(item, field_schema(schema, key), custom=custom)
        for key, item in value.items()
        if item is not None or not is_ignored(key)
    }


def with_defaults(value: Any, schema: Any) -> Any:
    if not schema:
        return value
    if value is None and not schema.get("nullable"):
        value = schema.get("default")
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items")) for item in value]
    if not isinstance(value, dict):
        return value
    fields = (schema.get("properties") or {}).items()
    defaults = {key: inner["default"] for key, inner in fields if dig(inner, "default") is not None}
    filled = defaults | value
    return {key: with_defaults(item, field_schema(schema, key)) for key, item in filled.items()}
