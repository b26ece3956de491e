"""What only all addons together can tell: repeated objects, and namespaces that nothing makes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from nodeimg.config.model import PHASES, AddonSpec, HelmSource
from nodeimg.kube.api import Api
from nodeimg.kube.fields import Finding, dig, spell, walk
from nodeimg.kube.manifest_object import ManifestObject, Severity
from nodeimg.kube.model import BUILT_IN_NAMESPACES, Json, KubeObject, Resource, is_crd, is_namespace
from nodeimg.kube.patches import MergeError, strategic_merge
from nodeimg.support.errors import Blamed, Problem
from nodeimg.support.spelling import did_you_mean

ByAddon = Mapping[str, Sequence[ManifestObject]]

_STORAGE_NAMESPACE = "local-path-storage"


def merge_repeats(
    specs: Sequence[AddonSpec], addons: ByAddon, api: Api, waits_for: Callable[[str, str], bool]
) -> tuple[dict[str, list[ManifestObject]], list[Blamed]]:
    """Leaves what kubectl and Helm would, if they installed `specs` in this order.

    A repeated object is applied once, in its final form, by the first addon that has it. But a
    workload or the like that an addon changes after another has installed it is applied by both.
    """
    firsts: dict[tuple[object, ...], tuple[AddonSpec, int]] = {}
    kept: dict[str, list[ManifestObject]] = {spec.name: [] for spec in specs}
    problems = []
    for spec in specs:
        for obj in addons[spec.name]:
            # A hook's copy of an object lives for that hook only.
            moment = (spec.name, obj.hooks, _weight(obj)) if obj.hooks else None
            key = obj.group, obj.kind, obj.namespace, obj.name or id(obj), moment
            if key in firsts:
                holder, position = firsts[key]
                earlier = kept[holder.name][position]
                in_turn = waits_for(spec.name, holder.name)
                # A manual addon may never start.
                is_there = holder is spec or holder.start == "boot"
                is_there |= holder.name in (spec.needs or ())
                if earlier.body == obj.body and is_there:
                    continue
                if earlier.body != obj.body:
                    problems.append((spec.name, _differs(earlier, obj)))
                if obj.origin == "crds" and is_there:
                    continue
                at_once = is_there and (holder.start == spec.start)
                if at_once and (not in_turn or is_crd(obj) or is_namespace(obj)):
                    kept[holder.name][position] = _applied_over(earlier, obj, api)
                    continue
            firsts[key] = spec, len(kept[spec.name])
            kept[spec.name].append(obj)
    return kept, problems


def _weight(hook: ManifestObject) -> str:
    return str(dig(hook.body, "metadata", "annotations", "helm.sh/hook-weight"))


def _applied_over(earlier: ManifestObject, later: ManifestObject, api: Api) -> ManifestObject:
    """kubectl removes the fields that it applied before. Else the later copy is merged in."""
    body, kind = later.body, api.kind_of(later)
    if earlier.from_chart or later.from_chart:
        with suppress(MergeError):
            body = strategic_merge(earlier.body, body, kind.schema if kind else {})
    needs_create = earlier.needs_create or later.needs_create
    return replace(later, body=body, origin=earlier.origin, needs_create=needs_create)


def _differs(first: ManifestObject, second: ManifestObject) -> Problem:
    differences = (
        path
        for one, other in ((second.body, first.body), (first.body, second.body))
        for path, value in walk(one)
        if not (value and isinstance(value, dict | list)) and dig(other, *path) != value
    )
    path = next(differences, ())
    path = path[:1] if second.kind == "Secret" else path
    message = f"is also defined at {first.at}, with another {spell(path) or 'content'}"
    mend = "remove one of them, as a patch of `$patch: delete` does, or make them equal."
    severity: Severity = "warning"
    if second.origin == "crds":
        remedy = "That one counts: Helm skips a CRD in crds/ that is already there."
    elif second.origin == "chart" and not (is_crd(second) or is_namespace(second)):
        remedy, severity = f"Helm refuses an object that is already there, so {mend}", "error"
    else:
        remedy = f"This one counts, as it is applied later. If that is not meant, {mend}"
    return second.problem(Finding((), message, remedy), severity)


def new_namespaces(specs: Sequence[AddonSpec], addons: ByAddon) -> dict[str, KubeObject]:
    """For each addon that needs it, the Namespace that its `namespace:` asks for."""
    made, at_boot = {}, set(BUILT_IN_NAMESPACES)

    def make(spec: AddonSpec, existing: set[str]) -> None:
        if spec.namespace and spec.namespace not in existing:
            existing.add(spec.namespace)
            metadata: Json = {"name": spec.namespace}
            if any(isinstance(source, HelmSource) for source in spec.sources):
                metadata["labels"] = {"name": spec.namespace}  # As `helm --create-namespace` does.
            body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
            resource = Resource("namespaces", False)
            made[spec.name] = KubeObject(body, spec.at, resource, origin="nodeimg")

    for phase in PHASES:
        members = [spec for spec in specs if spec.phase == phase and spec.start == "boot"]
        at_boot.update(name for spec in members for name in _namespaces(addons[spec.name]))
        for spec in members:
            make(spec, at_boot)
    for spec in specs:
        if spec.start == "manual":
            make(spec, {*at_boot, *_namespaces(addons[spec.name])})
    return made


def check_namespaces(specs: Sequence[AddonSpec], addons: ByAddon) -> Iterator[Blamed]:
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
                finding = Finding(("metadata", "namespace"), message, remedy)
                yield name, obj.problem(finding, "warning")


def _namespaces(objects: Sequence[ManifestObject]) -> Iterator[str]:
    return (obj.name for obj in objects if is_namespace(obj))
