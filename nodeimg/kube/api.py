"""The kinds that a release of Kubernetes has, and those that CRDs add."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from nodeimg.kube.fields import dig, items_at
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
