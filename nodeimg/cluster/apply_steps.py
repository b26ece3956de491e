"""The steps that only `apply` has: new pods for a workload, and removing what is gone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import orjson

from nodeimg.cluster.apply_state import Created
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json
from nodeimg.plan.index import checks_file, inventory_file, tasks_file
from nodeimg.plan.keys import digest
from nodeimg.support.placeholders import AT_BOOT

# No addon can have this name.
REMOVAL = "_removal"
_REMOVAL_SECONDS = 120
_NEVER_REMOVED = ("Namespace ", "CustomResourceDefinition ", "PersistentVolumeClaim ")
_MOST_IN_A_STEP = 250


def with_renewals(
    addon: str, files: Mapping[str, bytes], objects: Mapping[str, Json], renewed: Mapping[str, str]
) -> dict[str, bytes]:
    """The addon's tasks, with steps that renew each of the objects in `renewed` once.

    That has the time of each renewal, which goes into the keys of all steps about the object.
    """
    tasks = orjson.loads(files[tasks_file(addon)])["tasks"]
    made = {}
    for label, time in renewed.items():
        renewal, path = objects[label].get("renewal"), objects[label].get("path", "")
        steps, position = _mark_steps(tasks, label, objects[label].get("keys", ()), time)
        if renewal == "replace":
            steps[position:position] = [
                _send([_deletion(label, path, time)]),
                _send([_call(label, "GET", path, time, accept="404")]),
            ]
        elif renewal == "restart":
            file = f"steps/{addon}/restart-{digest(label)}.json"
            metadata = {"annotations": {"kubectl.kubernetes.io/restartedAt": time}}
            made[file] = dump_json({"spec": {"template": {"metadata": metadata}}})
            patch = _call(label, "PATCH", f"{path}?fieldManager=kubectl-rollout", time)
            patch |= {"content_type": "application/merge-patch+json", "file": file}
            steps.insert(position + 1, _send([patch]))
    return made | {tasks_file(addon): dump_json({"tasks": tasks})}


def _mark_steps(
    tasks: Sequence[Json], label: str, keys: Collection[str], time: str
) -> tuple[list[Json], int]:
    """Gives new keys to the steps about an object. Returns where the first that writes it is."""
    writes = []
    for task in tasks:
        for position, step in enumerate(task["steps"]):
            for part in (step, *step.get("calls", ())):
                is_named = part.get("object") == label
                if "key" in part and (is_named or part["key"].rpartition(":")[2] in keys):
                    part["key"] = f"{digest([label, time])[:8]}:{part['key']}"
                if is_named and part.get("file"):
                    writes.append((task["steps"], position))
    return writes[0]


def unlisted(objects: Iterable[Created], labels: Collection[str]) -> list[Created]:
    """Those that may be removed and that have none of the labels, which may hold placeholders."""
    patterns = [
        re.compile(".*".join(map(re.escape, AT_BOOT.sub("\0", label).split("\0"))))
        for label in labels
        if "${" in label
    ]
    return [
        obj
        for obj in objects
        if obj.label not in labels
        and not obj.label.startswith(_NEVER_REMOVED)
        and not any(pattern.fullmatch(obj.label) for pattern in patterns)
    ]


def removal(objects: Sequence[Created], time: str) -> tuple[Json, dict[str, bytes]]:
    """An entry of the plan, ahead of the other addons, and its files."""
    steps = list(_removal_steps(objects[::-1], time))
    task = {"addon": REMOVAL, "needs": [], "after": []}
    tasks = [
        {**task, "id": f"{REMOVAL}/usable", "steps": steps},
        {**task, "id": f"{REMOVAL}/ready", "needs": [f"{REMOVAL}/usable"], "steps": []},
    ]
    checks: Json = {key: [] for key in ("objects", "releases", "waits", "provides", "unwatched")}
    files = {
        tasks_file(REMOVAL): {"tasks": tasks},
        checks_file(REMOVAL): {"name": REMOVAL, "timeout": _REMOVAL_SECONDS, "checks": checks},
        inventory_file(REMOVAL): {"objects": {}, "mentioned": [], "files": {}},
    }
    entry: Json = {"name": REMOVAL, "phase": "pre-network", "timeout": _REMOVAL_SECONDS}
    entry |= {"start": "boot", "follows": [], "needs": [], "key": digest([REMOVAL, time])}
    return entry, {path: dump_json(value) for path, value in files.items()}


def _removal_steps(objects: Sequence[Created], time: str) -> Iterator[Json]:
    """Webhooks go first, as they could refuse the rest. Custom resources go next.

    Their controller must still be there to finalize them.
    """
    webhooks, custom, rest = [], [], []
    for obj in objects:
        group = obj.path.split("/")[2]
        if group == "admissionregistration.k8s.io":
            webhooks.append(obj)
        elif "." in group and not group.endswith(".k8s.io"):
            custom.append(obj)
        else:
            rest.append(obj)
    finalized = custom if any(obj.path.startswith("/apis/apps/") for obj in rest) else []
    for calls in (
        [_deletion(obj.label, obj.path, time) for obj in webhooks],
        [_deletion(obj.label, obj.path, time) for obj in custom],
        [_call(obj.label, "GET", obj.path, time, accept="404") for obj in finalized],
        [_deletion(obj.label, obj.path, time) for obj in rest],
    ):
        for start in range(0, len(calls), _MOST_IN_A_STEP):
            yield _send(calls[start : start + _MOST_IN_A_STEP])


def _deletion(label: str, path: str, time: str) -> Json:
    return _call(label, "DELETE", f"{path}?propagationPolicy=Background", time, accept="2..|404")


def _call(label: str, method: str, path: str, time: str, accept: str = "2..") -> Json:
    call = {"object": label, "method": method, "path": path, "accept": accept}
    return {**call, "content_type": "", "file": "", "contains": "", "key": digest([call, time])}


def _send(calls: Sequence[Json]) -> Json:
    return {"do": "send", "calls": calls}
