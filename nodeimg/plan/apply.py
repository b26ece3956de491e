"""Steps that apply objects, stage by stage, and a chart's hooks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from nodeimg.kube.fields import dig
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import Send, Step
from nodeimg.plan.paths import escape, group_path, object_path
from nodeimg.plan.readiness import Locate, time_to_live, watch
from nodeimg.plan.requests import Requests, delete_request
from nodeimg.plan.stages import is_workload, stage_of
from nodeimg.plan.webhooks import without_held_rules

Key = TypeVar("Key", bound=Hashable)

# bash takes time in the square of the length of a step.
_MOST_IN_A_STEP = 250


def grouped(
    objects: Iterable[KubeObject], key: Callable[[KubeObject], Key]
) -> dict[Key, list[KubeObject]]:
    groups = defaultdict(list)
    for obj in objects:
        groups[key(obj)].append(obj)
    return groups


def collection_of(obj: KubeObject) -> tuple[str, str, str]:
    return obj.api_version, obj.kind, obj.namespace


def apply(objects: Sequence[KubeObject], requests: Requests, awaited: bool) -> Iterator[Step]:
    def send(batch: Sequence[KubeObject]) -> Iterator[Send]:
        made = [requests.apply(obj, _interim(obj, awaited)) for obj in batch]
        for start in range(0, len(made), _MOST_IN_A_STEP):
            yield Send(tuple(made[start : start + _MOST_IN_A_STEP]))

    stages = grouped((obj for obj in objects if obj.resource), stage_of)
    for stage in sorted(stages):
        yield from send(stages[stage])
    unknown = grouped((obj for obj in objects if not obj.resource), collection_of)
    for (api_version, kind, namespace), batch in unknown.items():
        where = (group_path(api_version), kind, escape(namespace or "default"))
        yield Locate(str(batch[0]), *where)
        yield from send(batch)


def _interim(obj: KubeObject, awaited: bool) -> Json | None:
    if awaited and time_to_live(obj) is not None:
        # With its TTL a Job could vanish, and its log too, before its outcome is seen.
        spec = {k: v for k, v in obj.body["spec"].items() if k != "ttlSecondsAfterFinished"}
        return {**obj.body, "spec": spec}
    return without_held_rules(obj)


def run_hooks(objects: Sequence[KubeObject], event: str, requests: Requests) -> Iterator[Step]:
    """As Helm does: by weight, one Job or Pod at a time, and deleting only when all are done."""
    hooks = [obj for obj in objects if event in obj.hooks]
    by_weight = grouped(hooks, _weight)
    for weight in sorted(by_weight):
        runs = [obj for obj in by_weight[weight] if _runs_to_completion(obj)]
        rest = [obj for obj in by_weight[weight] if not _runs_to_completion(obj)]
        yield from apply(rest, requests, awaited=False)
        for obj in sorted(runs, key=lambda obj: obj.name):
            yield from apply([obj], requests, awaited=True)
            yield from watch([obj], "Job" if obj.kind == "Job" else "finished", requests)

    def is_spent(obj: KubeObject) -> bool:
        runs_again = _runs_to_completion(obj) and event == "pre-install" and len(obj.hooks) > 1
        return runs_again or "hook-succeeded" in _annotation(obj, "hook-delete-policy")

    if spent := [obj for obj in hooks if obj.resource and is_spent(obj)]:
        yield Send(tuple(delete_request(str(obj), object_path(obj)) for obj in spent))


def _runs_to_completion(obj: KubeObject) -> bool:
    return is_workload(obj) and obj.kind in ("Job", "Pod")


def _annotation(obj: KubeObject, name: str) -> str:
    return str(dig(obj.body, "metadata", "annotations", f"helm.sh/{name}") or "")


def _weight(obj: KubeObject) -> int:
    try:
        return int(_annotation(obj, "hook-weight"))
    except ValueError:
        return 0
