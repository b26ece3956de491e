"""Steps that wait until objects are ready."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nodeimg.config.model import AddonSpec, IgnoreSpec, WaitSpec
from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import KubeObject, is_crd
from nodeimg.kube.selectors import parse_selector
from nodeimg.plan.kinds import defined_names, names_of
from nodeimg.plan.model import Send, Step
from nodeimg.plan.paths import LOCATED_CHECK, collection_path, escape, group_path
from nodeimg.plan.requests import Requests
from nodeimg.plan.stages import is_workload

# Valid for Python and for jq, which uses it on CRDs that only appear at run time.
PRINTED_CONDITION = r"""^\.status\.conditions\[\?\(@\.type *== *['"](Ready|Available)['"]\)\]"""


@dataclass(frozen=True)
class Watch(Step):
    """Follows a collection until the named objects pass `check`, a function of ready.jq."""

    do = "watch"
    kind: str
    path: str
    check: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Locate(Step):
    """Finds the collection of a kind that no addon defines, for the later steps of its task."""

    do = "locate"
    remembered = False
    object: str
    group_path: str
    kind: str
    namespace: str
    condition_pattern: str = PRINTED_CONDITION


@dataclass(frozen=True)
class KubectlWait(Step):
    do = "kubectl_wait"
    resource: str
    namespace: str
    selector: str
    goal: str


@dataclass(frozen=True)
class Served(Step):
    """Waits until the API server lists each CRD at its group's path, or refuses its names."""

    do = "served"
    names: tuple[str, ...]
    group_paths: tuple[str, ...]


class Readiness:
    """Which objects their addon waits for, and with what check. It is made from all objects."""

    def __init__(self, objects: Iterable[KubeObject]) -> None:
        crds = list(filter(is_crd, objects))
        self._conditions = _printed_conditions(crds)
        self._names = defined_names(crds)

    def check_of(self, obj: KubeObject, spec: AddonSpec) -> str | None:
        if not spec.wait or self.ignores(obj, spec):
            return None
        if obj.resource is None:
            return LOCATED_CHECK
        if is_workload(obj) or (obj.group, obj.kind) == ("apiregistration.k8s.io", "APIService"):
            return obj.kind
        return self.printed_condition(obj)

    def printed_condition(self, obj: KubeObject) -> str | None:
        return self._conditions.get((obj.api_version, obj.kind))

    def ignores(self, obj: KubeObject, spec: AddonSpec) -> bool:
        return any(self.matches(entry, obj) for entry in spec.ignored)

    def matches(self, entry: IgnoreSpec, obj: KubeObject) -> bool:
        written, _, name = entry.resource.partition("/")
        names = self._names.get((obj.group, obj.kind)) or names_of(obj)
        if obj.hooks or not names.is_called(written) or name not in ("", obj.name):
            return False
        if obj.namespace and entry.namespace not in (None, obj.namespace):
            return False
        labels = dig(obj.body, "metadata", "labels")
        try:
            return parse_selector(entry.selector or "")(labels if isinstance(labels, dict) else {})
        except ValueError:
            return False


def served(crds: Sequence[KubeObject]) -> list[Step]:
    paths = {
        crd.name: group_path(f"{dig(crd.body, 'spec', 'group')}/{version['name']}")
        for crd in crds
        for _, version in reversed(items_at(crd.body, "spec", "versions"))
        if version.get("served")
    }
    names = tuple(sorted(paths, key=paths.__getitem__))
    return [Served(names, tuple(map(paths.__getitem__, names)), about=tuple(crds))] if names else []


def _printed_conditions(crds: Iterable[KubeObject]) -> dict[tuple[str, str], str]:
    """The Ready or Available condition that `kubectl get` shows, by apiVersion and kind."""
    found: dict[tuple[str, str], str] = {}
    for crd in crds:
        group, kind = dig(crd.body, "spec", "group"), dig(crd.body, "spec", "names", "kind")
        for _, version in items_at(crd.body, "spec", "versions"):
            for _, column in items_at(version, "additionalPrinterColumns"):
                if match := re.match(PRINTED_CONDITION, str(dig(column, "jsonPath"))):
                    found.setdefault((f"{group}/{version.get('name')}", str(kind)), match[1])
    return found


def time_to_live(obj: KubeObject) -> object:
    is_job = (obj.group, obj.kind) == ("batch", "Job")
    return dig(obj.body, "spec", "ttlSecondsAfterFinished") if is_job else None


def watch(objects: Sequence[KubeObject], check: str, requests: Requests) -> list[Step]:
    """Waits for objects of one collection, then gives Jobs the TTL that was kept from them."""
    first = objects[0]
    query = f"?fieldSelector=metadata.name%3D{escape(first.name)}" if len(objects) == 1 else ""
    names = tuple(obj.name for obj in objects)
    steps: list[Step] = [
        Watch(first.kind, collection_path(first) + query, check, names, about=tuple(objects))
    ]
    expiries = tuple(
        replace(requests.patch(job, {"spec": {"ttlSecondsAfterFinished": ttl}}), accept="2..|404")
        for job in objects
        if (ttl := time_to_live(job)) is not None
    )
    return [*steps, Send(expiries)] if expiries else steps


def recount(daemon_sets: Sequence[KubeObject], requests: Requests) -> Send:
    """Makes the controller count nodes anew: before they were ready, 0 pods of 0 looked done."""
    stale = {"status": {"observedGeneration": 0}}
    return Send(tuple(requests.patch(obj, stale, "/status") for obj in daemon_sets))


def extra_wait(wait: WaitSpec, addon: AddonSpec) -> KubectlWait:
    goal = f"jsonpath={wait.jsonpath}" if wait.jsonpath else f"condition={wait.condition}"
    namespace = wait.namespace or addon.namespace or "default"
    return KubectlWait(wait.resource, namespace, wait.selector or "", goal)
