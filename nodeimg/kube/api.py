"""The kinds of a release of Kubernetes and of CRDs, and what becomes of nulls and defaults."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from nodeimg.kube.fields import FieldPath, dig, items_at
from nodeimg.kube.model import Json, KubeObject, Resource

# An apiVersion and a kind.
TypeName = tuple[str, str]


@dataclass(frozen=True)
class Kind:
    """`served` is false for a built-in API that is off by default, or such a version of a CRD."""

    resource: Resource
    schema: Json = field(repr=False)
    served: bool
    custom: bool = False
    has_status: bool = True


@dataclass(frozen=True)
class Api:
    """`kinds` are those of release 1.`schema_minor`, the nearest to 1.`minor` that nodeimg has."""

    minor: int
    schema_minor: int
    kinds: Mapping[TypeName, Kind] = field(repr=False)
    metadata: Json = field(repr=False)

    def kind_of(self, obj: KubeObject) -> Kind | None:
        return self.kinds.get((obj.api_version, obj.kind))

    def with_crds(self, objects: Iterable[KubeObject], *, schemas: bool = True) -> Api:
        """Without `schemas`, the new kinds exist but their objects may hold anything."""
        added = {n: k if schemas else replace(k, schema={}) for n, k in custom_kinds(objects)}
        return replace(self, kinds={**added, **self.kinds})


def custom_kinds(objects: Iterable[KubeObject]) -> Iterator[tuple[TypeName, Kind]]:
    for crd in objects:
        if (crd.api_version, crd.kind) != ("apiextensions.k8s.io/v1", "CustomResourceDefinition"):
            continue
        spec = crd.body.get("spec")
        resource = Resource(str(dig(spec, "names", "plural")), dig(spec, "scope") != "Cluster")
        for _, version in items_at(spec, "versions"):
            name = f"{dig(spec, 'group')}/{version.get('name')}", str(dig(spec, "names", "kind"))
            kind = Kind(
                resource,
                dig(version, "schema", "openAPIV3Schema"),
                served=version.get("served") is True,
                custom=True,
                has_status=dig(version, "subresources", "status") is not None,
            )
            yield name, kind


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
