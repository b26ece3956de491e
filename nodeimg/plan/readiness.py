"""Steps that wait until objects are ready."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from nodeimg.config.model import AddonSpec, WaitSpec
from nodeimg.kube.api import Api
from nodeimg.kube.fields import dig
from nodeimg.kube.model import KubeObject
from nodeimg.plan.model import Addon, ApiCall, Send, Step
from nodeimg.plan.paths import LOCATED_CHECK, collection_path, escape, group_path
from nodeimg.plan.requests import Requests
from nodeimg.plan.stages import is_workload

# Valid for Python and for jq, which uses it on CRDs that only appear at run time.
PRINTED_CONDITION = r"""^\.status\.conditions\[\?\(@\.type *== *['"](Ready|Available)['"]\)\]"""

Conditions = Mapping[tuple[str, str], str]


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


def checks_of(addons: Sequence[Addon], api: Api) -> Mapping[str, object]:
    """What a verdict looks at for each addon, by its name, as data that can be written as JSON."""
    return {addon.spec.name: [] for addon in addons}


def printed_conditions(crds: Iterable[KubeObject]) -> Conditions:
    """The Ready or Available condition that `kubectl get` shows, by apiVersion and kind."""
    found: dict[tuple[str, str], str] = {}
    for crd in crds:
        group, kind = dig(crd.body, "spec", "group"), dig(crd.body, "spec", "names", "kind")
        for version in dig(crd.body, "spec", "versions") or ():
            for column in dig(version, "additionalPrinterColumns") or ():
                if match := re.match(PRINTED_CONDITION, str(dig(column, "jsonPath"))):
                    found.setdefault((f"{group}/{version['name']}", kind), match[1])
    return found


def served(crd: KubeObject) -> list[ApiCall]:
    """Discovery lists a CRD once it is established, and is far smaller than the CRD."""
    group, plural = dig(crd.body, "spec", "group"), dig(crd.body, "spec", "names", "plural")
    versions = [v["name"] for v in dig(crd.body, "spec", "versions") or () if dig(v, "served")]
    return [
        ApiCall(
            str(crd),
            "GET",
            group_path(f"{group}/{version}"),
            contains=f'"name":"{plural}"',
            about=(crd,),
        )
        for version in versions[:1]
    ]


def check_of(obj: KubeObject, conditions: Conditions) -> str | None:
    if obj.resource is None:
        return LOCATED_CHECK
    if is_workload(obj):
        return obj.kind
    if (obj.group, obj.kind) == ("apiregistration.k8s.io", "APIService"):
        return "Available"
    return conditions.get((obj.api_version, obj.kind))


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
