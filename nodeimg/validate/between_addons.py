"""What only all addons together can tell: scopes, repeats, and namespaces that nothing makes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nodeimg.config.model import PHASES, AddonSpec
from nodeimg.kube.api import Api
from nodeimg.kube.custom import without_nulls
from nodeimg.kube.fields import Finding, dig, spell, walk
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.model import BUILT_IN_NAMESPACES, KubeObject, Resource
from nodeimg.support.errors import Problem
from nodeimg.support.spelling import did_you_mean

ByAddon = Mapping[str, Sequence[ManifestObject]]

_STORAGE_NAMESPACE = "local-path-storage"
# `kubectl get` prints these. They belong to the object in that cluster, and no other takes them.
_OF_ANOTHER_CLUSTER = ("uid", "resourceVersion", "managedFields")


def settle(obj: ManifestObject, spec: AddonSpec, api: Api) -> ManifestObject:
    """The object with its resource, and with a namespace just if its kind has them."""
    kind = api.kind_of(obj)
    metadata = {k: v for k, v in obj.body["metadata"].items() if k not in _OF_ANOTHER_CLUSTER}
    if kind and not kind.resource.namespaced:
        metadata.pop("namespace", None)
    elif not obj.namespace and (kind or spec.namespace):
        metadata["namespace"] = spec.namespace or "default"
    body = without_nulls(obj.body, kind.schema) if kind and kind.custom else obj.body
    resource = kind.resource if kind else None
    return replace(obj, body={**body, "metadata": metadata}, resource=resource)


def merge_repeats(addons: ByAddon) -> tuple[dict[str, list[ManifestObject]], list[Problem]]:
    """Takes addons in the order in which they are applied: the first keeps a repeated object."""
    firsts: dict[tuple[object, ...], ManifestObject] = {}
    kept: dict[str, list[ManifestObject]] = {name: [] for name in addons}
    problems = []
    for name, objects in addons.items():
        for obj in objects:
            # A hook's copy of an object lives for that hook only.
            moment = (name, obj.hooks) if obj.hooks else None
            key = obj.group, obj.kind, obj.namespace, obj.name or id(obj), moment
            first = firsts.setdefault(key, obj)
            if first is obj:
                kept[name].append(obj)
            elif first.body != obj.body:
                problems.append(_conflict(first, obj))
    return kept, problems


def _conflict(first: ManifestObject, second: ManifestObject) -> Problem:
    differences = (
        path
        for one, other in ((second.body, first.body), (first.body, second.body))
        for path, value in walk(one)
        if not (value and isinstance(value, dict | list)) and dig(other, *path) != value
    )
    path = next(differences, ())
    path = path[:1] if second.kind == "Secret" else path
    message = f"is also defined at {first.at}, with another {spell(path) or 'content'}"
    remedy = "Remove one of them, as a patch of `$patch: delete` does, or make them equal."
    return second.problem(Finding((), message, remedy))


def new_namespaces(specs: Sequence[AddonSpec], addons: ByAddon) -> dict[str, KubeObject]:
    """For each addon that needs it, the Namespace that its `namespace:` asks for."""
    made, existing = {}, set(BUILT_IN_NAMESPACES)
    for phase in PHASES:
        members = [spec for spec in specs if spec.phase == phase]
        existing.update(name for spec in members for name in _namespaces(addons[spec.name]))
        for spec in members:
            if spec.namespace and spec.namespace not in existing:
                existing.add(spec.namespace)
                body = {
                    "apiVersion": "v1",
                    "kind": "Namespace",
                    "metadata": {"name": spec.namespace},
                }
                made[spec.name] = KubeObject(body, spec.at, Resource("namespaces", False))
    return made


def check_namespaces(specs: Sequence[AddonSpec], addons: ByAddon) -> Iterator[Problem]:
    """Warns once for each namespace."""
    known = {*BUILT_IN_NAMESPACES, _STORAGE_NAMESPACE, *(spec.namespace or "" for spec in specs)}
    known.update(name for objects in addons.values() for name in _namespaces(objects))
    seen = known | {""}
    for name, objects in addons.items():
        for obj in objects:
            if obj.namespace not in seen:
                seen.add(obj.namespace)
                remedy = did_you_mean(obj.namespace, sorted(known)) or (
                    f"Give the addon {name} `namespace: {obj.namespace}`, "
                    "unless an operator or a script creates it."
                )
                message = f"no addon creates the namespace {obj.namespace}"
                yield obj.problem(Finding(("metadata", "namespace"), message, remedy), "warning")


def _namespaces(objects: Sequence[ManifestObject]) -> Iterator[str]:
    return (obj.name for obj in objects if (obj.api_version, obj.kind) == ("v1", "Namespace"))
