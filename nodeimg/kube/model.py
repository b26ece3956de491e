"""Addons as checked Kubernetes objects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from nodeimg.support.errors import Location

Json = dict[str, Any]

BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def group_of(api_version: object) -> str:
    return str(api_version).rpartition("/")[0]


@dataclass(frozen=True)
class Resource:
    """How the API server serves a kind."""

    plural: str
    namespaced: bool


@dataclass(frozen=True)
class KubeObject:
    """`resource` is None for a kind that neither Kubernetes nor any addon's CRD provides.

    `hooks` holds `pre-install`, `post-install` or both for a chart's install hook. `origin` is
    "crds" for a chart's folder of that name, and "nodeimg" for what an addon's settings ask for.
    `needs_create`: a plain create takes the object, and server-side apply does not.
    """

    body: Json = field(repr=False)
    at: Location
    resource: Resource | None = None
    hooks: tuple[str, ...] = ()
    origin: Literal["manifest", "chart", "crds", "nodeimg"] = "manifest"
    needs_create: bool = False

    @property
    def from_chart(self) -> bool:
        return self.origin in ("chart", "crds")

    @property
    def api_version(self) -> str:
        return str(self.body["apiVersion"])

    @property
    def group(self) -> str:
        return group_of(self.body["apiVersion"])

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def name(self) -> str:
        """Empty for an object with only `generateName`."""
        return str(self.body["metadata"].get("name") or "")

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"].get("namespace") or "")

    def __str__(self) -> str:
        name = self.name or f"{self.body['metadata'].get('generateName', '')}*"
        return f"{self.kind} {self.namespace}/{name}" if self.namespace else f"{self.kind} {name}"


def is_namespace(obj: KubeObject) -> bool:
    return obj.kind == "Namespace" and not obj.group


def is_crd(obj: KubeObject) -> bool:
    return obj.kind == "CustomResourceDefinition" and obj.group == "apiextensions.k8s.io"


@dataclass(frozen=True)
class Patch:
    """`patch` is parsed: a mapping for a strategic merge, a list for RFC 6902."""

    patch: Mapping[str, Any] | list[Any]
    target: Mapping[str, str] | None
    at: Location
