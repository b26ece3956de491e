"""What the API server does to a custom resource before it validates it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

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


def without_nulls(value: Any, schema: Any) -> Any:
    """`kubectl apply` gets such nulls pruned, where server-side apply would be refused."""
    if schema and isinstance(value, list):
        return [without_nulls(item, schema.get("items")) for item in value]
    if not schema or not isinstance(value, dict):
        return value
    fields = ((key, item, field_schema(schema, key)) for key, item in value.items())
    return {
        key: without_nulls(item, inner)
        for key, item, inner in fields
        if item is not None or not inner or inner.get("nullable")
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
