"""The kinds that each release of Kubernetes has, with their schemas and rules."""

from __future__ import annotations

import gzip
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import orjson

from nodeimg.kube.api import Api, Kind, TypeName
from nodeimg.kube.model import Json, Resource
from nodeimg.validate.rules import add_rules

SCHEMAS = Path(__file__).parent / "schemas"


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
