"""What a node holds before an `apply`: its plan, and how far that has come."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import orjson

from nodeimg.cluster.apply_session import NodeSession
from nodeimg.kube.model import Json
from nodeimg.plan.index import INDEX, checks_file, inventory_file, tasks_file
from nodeimg.plan.model import FORMAT
from nodeimg.support.errors import Unavailable

# The project of the addons that came with the node's image.
BAKED = ""
_NO_PLAN: Json = {"addons": [], "inputs": [], "skippedImages": [], "cluster": []}
_COLLECTION = re.compile(r"(/api/v1|/apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/?]+)(?:\?.*)?")


@dataclass(frozen=True)
class Created:
    """An object that a run created and none has deleted."""

    project: str
    addon: str
    label: str
    path: str


@dataclass(frozen=True)
class NodeState:
    """`given` has a digest of each input's value, and `epochs` when each image last changed.

    `converted` are the files that a plan of format 1 lacks.
    """

    session: NodeSession
    index: Json
    status: Json
    started: frozenset[str]
    given: Mapping[str, str]
    epochs: Mapping[str, str]
    converted: Mapping[str, bytes] = field(repr=False)

    def inventories(self, addons: Collection[str]) -> dict[str, Json]:
        paths = [inventory_file(name) for name in addons]
        found = self.session.read(f"addons/{path}" for path in paths) if paths else []
        texts = (self.converted.get(path, text) for path, text in zip(paths, found, strict=True))
        return {name: orjson.loads(text) for name, text in zip(addons, texts, strict=True)}

    def created(self) -> list[Created]:
        """In the order of their creation."""
        found: dict[str, Created] = {}
        for line in self.session.read(["state/created"])[0].splitlines():
            try:
                note = orjson.loads(line)
            except orjson.JSONDecodeError:  # The node was stopped in mid-line.
                continue
            path, label = note["path"], note["object"]
            if note["method"] == "POST":
                path += "/" + quote(label.partition(" ")[2].rpartition("/")[2], safe="")
            found.pop(path, None)
            if note["method"] != "DELETE":
                found[path] = Created(note["project"], note["addon"], label, path)
        return list(found.values())

    def failed_objects(self, addon: str) -> set[str]:
        failed = (a for a in self.status.get("addons", ()) if a["state"] == "failed")
        return {cause["object"] for a in failed if a["name"] == addon for cause in a["causes"]}


def read_state(session: NodeSession, *, dry_run: bool) -> NodeState:
    plan, status, started, epochs = session.read(
        [f"addons/{INDEX}", "status", "state/started", "state/epochs"]
    )
    index: Json = orjson.loads(plan) if plan else _NO_PLAN
    converted: dict[str, bytes] = {}
    if index.get("format") == 1:
        if not dry_run:
            session.ask("await")
            (status,) = session.read(["status"])
        index, converted = _from_format_1(index, orjson.loads(status or "{}"))
    elif index.get("format", FORMAT) != FORMAT:
        raise Unavailable("a newer nodeimg made this cluster's plan", "Upgrade nodeimg.")
    lines = (line.split(maxsplit=1) for line in session.ask("given").decode().splitlines())
    return NodeState(
        session,
        index,
        orjson.loads(status or "{}"),
        frozenset(started.decode().split()),
        {path.rpartition("/")[2]: digest for digest, path in lines},
        orjson.loads(epochs or "{}"),
        converted,
    )


def _from_format_1(plan: Json, status: Json) -> tuple[Json, dict[str, bytes]]:
    """Its addons have had their run, so all that is left of them is their outcome and checks."""
    states = {addon["name"]: addon["state"] for addon in status.get("addons", ())}
    entries: list[Json] = []
    files: dict[str, bytes] = {}
    for addon in plan["addons"]:
        name = addon["name"]
        steps = [step for task in plan["tasks"] if task["addon"] == name for step in task["steps"]]
        calls = [call for step in steps for call in step.get("requests", ())]
        message = "did not get ready at boot. Create the cluster anew."
        failure = {"do": "fail", "object": f"addon {name}", "message": message}
        outcome = [] if states.get(name) == "ready" else [failure]
        task = {"id": f"{name}/ready", "addon": name, "needs": [], "after": [], "steps": outcome}
        checks = {key: list[Json]() for key in ("releases", "waits", "provides", "unwatched")}
        checks["objects"] = list(_checks_of_watches(steps))
        own = {
            tasks_file(name): {"tasks": [task]},
            checks_file(name): {"name": name, "timeout": addon["timeout"], "checks": checks},
            inventory_file(name): {
                "objects": {
                    c["object"]: {"digest": ""} for c in calls if "apply" in c["content_type"]
                },
                "mentioned": [],
                "files": {call["file"]: "" for call in calls if call["file"]},
            },
        }
        files |= {path: orjson.dumps(value) + b"\n" for path, value in own.items()}
        empty: Json = {key: [] for key in ("follows", "needs", "inputs", "images")}
        entries.append({**addon, **empty, "start": "boot", "content": "", "key": f"1-{name}"})
    return {**_NO_PLAN, "addons": entries, "skippedImages": plan["skippedImages"]}, files


def _checks_of_watches(steps: Iterable[Json]) -> Iterator[Json]:
    for step in steps:
        if step["do"] != "watch" or step["check"] in ("Job", "finished", "endpoints"):
            continue
        if found := _COLLECTION.fullmatch(step["path"]):
            api, namespace, plural = found.groups("")
            kind = step["kind"]
            check = {
                "check": kind if kind == "APIService" else step["check"],
                "optional": kind == "Pod",
            }
            for name in step["names"]:
                where = {"api": api, "plural": plural, "namespace": namespace}
                yield {"kind": kind, **where, "name": name, **check}
