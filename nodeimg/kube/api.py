"""The kinds that a release of Kubernetes has, and those that CRDs add."""

from __future__ import annotations

import gzip
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import orjson

from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import Json, KubeObject, Resource
from nodeimg.kube.rules import add_rules

SCHEMAS = Path(__file__).parent / "schemas"

# An apiVersion and a kind.
TypeName = tuple[str, str]


@dataclass(frozen=True)
class Kind:
    """`served` is false for a built-in API that is off by default, or an unserved CRD version."""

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


@cache
def releases() -> dict[TypeName, range]:
    """The minor releases that have each built-in kind."""
    spans = orjson.loads((SCHEMAS / "releases.json").read_bytes())
    return {_type_name(key): range(first, last + 1) for key, (first, last) in spans.items()}


@cache
def built_in(kubernetes: str) -> Api:
    minor, covered = int(kubernetes.split(".")[1]), releases()["v1", "Pod"]
    nearest = min(max(minor, covered[0]), covered[-1])
    data = orjson.loads(gzip.decompress((SCHEMAS / f"1.{nearest}.json.gz").read_bytes()))
    definitions = data["definitions"]
    add_rules(definitions)
    for definition in definitions.values():
        _link(definition, definitions)
    kinds = {
        _type_name(key): Kind(
            Resource(kind["plural"], kind["namespaced"]),
            definitions[kind["definition"]],
            kind["served"],
        )
        for key, kind in data["kinds"].items()
    }
    return Api(minor, nearest, kinds, definitions["meta.v1.ObjectMeta"])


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


def capabilities(kinds: Iterable[tuple[TypeName, Kind]]) -> set[str]:
    """What a chart finds in .Capabilities.APIVersions when these kinds exist."""
    served = [name for name, kind in kinds if kind.served]
    return {version for version, _ in served} | {"/".join(name) for name in served}


def _type_name(key: str) -> TypeName:
    api_version, _, kind = key.partition(" ")
    return api_version, kind


def _link(schema: Json, definitions: Mapping[str, Json]) -> None:
    """Replaces each reference by what it names. Definitions share their `properties`."""
    if "$ref" in schema:
        target, own_rules = definitions[schema.pop("$ref")], schema.get("x-checks")
        schema.update(target)
        if own_rules:
            schema["x-checks"] = [*target.get("x-checks", ()), *own_rules]
        return
    for inner in schema.get("properties", {}).values():
        _link(inner, definitions)
    for key in ("items", "additionalProperties"):
        if key in schema:
            _link(schema[key], definitions)
