"""Steps that apply objects, stage by stage, and a chart's hooks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import Send, Step, concerning
from nodeimg.plan.paths import escape, group_path, object_path
from nodeimg.plan.readiness import Locate, time_to_live, watch
from nodeimg.plan.requests import Requests, delete_request
from nodeimg.plan.stages import hook_weight, is_deleted_on_success, is_workload, stage_of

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


def locate(obj: KubeObject) -> list[Step]:
    """What must come before other steps for the object, in case no addon defines its kind."""
    if obj.resource:
        return []
    namespace = escape(obj.namespace or "default")
    return [Locate(str(obj), group_path(obj.api_version), obj.kind, namespace)]


@dataclass(frozen=True)
class Applier:
    """`held` names the webhooks that get their rules later, by the `id` of their configuration."""

    requests: Requests
    held: Mapping[int, set[str]]

    def apply(
        self,
        objects: Sequence[KubeObject],
        is_awaited: Callable[[KubeObject], bool] = lambda _: True,
    ) -> Iterator[Step]:
        stages = grouped((obj for obj in objects if obj.resource), stage_of)
        unknown = grouped((obj for obj in objects if not obj.resource), collection_of)
        for batch in (*(stages[stage] for stage in sorted(stages)), *unknown.values()):
            yield from locate(batch[0])
            forms = [(obj, self._interim(obj, is_awaited(obj))) for obj in batch]
            yield from (self.requests.create(*form) for form in forms if form[0].needs_create)
            calls = [self.requests.apply(*form) for form in forms if not form[0].needs_create]
            for start in range(0, len(calls), _MOST_IN_A_STEP):
                yield Send(tuple(calls[start : start + _MOST_IN_A_STEP]))

    def _interim(self, obj: KubeObject, awaited: bool) -> Json | None:
        """The object as it is first applied, if that differs from the whole."""
        if awaited and time_to_live(obj) is not None:
            # With its TTL a Job could vanish, and its log too, before its outcome is seen.
            spec = {k: v for k, v in obj.body["spec"].items() if k != "ttlSecondsAfterFinished"}
            return {**obj.body, "spec": spec}
        if held := self.held.get(id(obj)):
            entries = [{**e, "rules": []} if e["name"] in held else e for e in obj.body["webhooks"]]
            return {**obj.body, "webhooks": entries}
        return None

    def run_hooks(self, objects: Sequence[KubeObject], event: str) -> list[Step]:
        """A hook that changed needs the others again, as they may have been deleted since."""
        hooks = [obj for obj in objects if event in obj.hooks]
        return concerning(hooks, self._in_helms_order(hooks))

    def _in_helms_order(self, hooks: Sequence[KubeObject]) -> Iterator[Step]:
        """By weight and name, one Job or Pod at a time, and deleting only when all are done."""
        ordered = sorted(hooks, key=lambda obj: (hook_weight(obj), obj.name))
        for (_, runs), batch in groupby(
            ordered, lambda o: (hook_weight(o), _runs_to_completion(o))
        ):
            if not runs:
                yield from self.apply(list(batch))
                continue
            for obj in batch:
                # It may have run before: for another event, or in an earlier revision.
                yield from _delete([obj])
                yield from self.apply([obj])
                yield from watch([obj], "Job" if obj.kind == "Job" else "finished", self.requests)
        spent = list(filter(is_deleted_on_success, hooks))
        yield from _delete([obj for obj in spent if obj.resource])
        for obj in (obj for obj in spent if not obj.resource):
            yield from (*locate(obj), *_delete([obj]))


def _delete(objects: Sequence[KubeObject]) -> Iterator[Step]:
    if objects:
        yield Send(tuple(delete_request(str(obj), object_path(obj)) for obj in objects))


def _runs_to_completion(obj: KubeObject) -> bool:
    return is_workload(obj) and obj.kind in ("Job", "Pod")
