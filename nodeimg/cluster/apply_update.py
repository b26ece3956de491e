"""How a node's plan must change for an addons file, and what that does to the cluster."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson

from nodeimg.cluster.apply_state import BAKED, Created, NodeState
from nodeimg.cluster.apply_steps import REMOVAL, removal, unlisted, with_renewals
from nodeimg.kube.model import Json
from nodeimg.plan.index import INDEX, inventory_file, tasks_file, write_index
from nodeimg.plan.keys import digest
from nodeimg.support.errors import UsageError
from nodeimg.support.spelling import did_you_mean


@dataclass(frozen=True)
class Changes:
    """Each holds labels such as "Deployment shop/web" or "script seed"."""

    created: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    restarted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Wanted:
    """The arguments of `apply_plan`."""

    files: Mapping[str, bytes] = field(repr=False)
    project: str
    owns_baked: bool
    only: Sequence[str]
    start: Sequence[str]
    inputs: Mapping[str, str] = field(repr=False)
    stale_images: Collection[str]
    missing: Collection[str]


class Update:
    """The node's next plan: the addons of this project as they are now, beside all others."""

    def __init__(self, state: NodeState, wanted: Wanted) -> None:
        files, project, only, start = wanted.files, wanted.project, wanted.only, wanted.start
        self._missing, self._changing = frozenset(wanted.missing), frozenset(wanted.stale_images)
        self._state, self._files, self._project, self._only = state, files, project, only
        # The plan keeps this, as the caller may know the image only by the plan that it came with.
        self._baked_by = project if wanted.owns_baked else state.index.get("bakedBy")
        self._projects = {project, BAKED} if self._baked_by == project else {project}
        self._time = datetime.now(UTC).isoformat()
        self._index: Json = orjson.loads(files[INDEX])
        self._new = {entry["name"]: entry for entry in self._index["addons"]}
        self._old = {e["name"]: e for e in state.index["addons"] if e["name"] != REMOVAL}
        self._declared = sorted({*state.index["inputs"], *self._index["inputs"]})
        check_names("addon", [*only, *start], [*self._new, *self._old])
        check_names("input", wanted.inputs, self._declared)
        self._inputs = {
            name: value
            for name, value in wanted.inputs.items()
            if hashlib.sha256(_encoded(value)).hexdigest() != state.given.get(name)
        }
        self.epochs = {**state.epochs, **dict.fromkeys(wanted.stale_images, self._time)}

        own = [name for name, entry in self._old.items() if self._owns(entry)]
        chosen = {*only, *start} | _with_needs([*only, *start], self._new) - self._old.keys()
        self._gone = [n for n in own if n not in self._new and (not only or n in only)]
        self._entries = {name: e for name, e in self._old.items() if name not in self._gone}
        taken = [name for name in self._new if not only or name in chosen]
        self._entries |= {name: self._entry(name) for name in taken}
        self._put_in_order()
        self._started = {
            name
            for name in (*state.started, *only, *start)
            if name in self._entries and self._entries[name]["start"] == "manual"
        }

        self._sent: dict[str, bytes] = dict(state.converted)
        self._obsolete: list[str] = []
        self._kept: set[str] = set(state.index.get("kept", ()))
        self._lists: dict[str, list[str]] = {name: [] for name in vars(Changes())}
        self._compare(taken)

    def _owns(self, entry: Json) -> bool:
        return entry.get("project", BAKED) in self._projects

    def _entry(self, name: str) -> Json:
        new, old = self._new[name], self._old.get(name)
        if old and old["content"] == new["content"]:
            return {**old, "phase": new["phase"], "start": new["start"]}
        return {**new, "project": self._project}

    def _put_in_order(self) -> None:
        """This project's addons keep their file's order, after the other addons of the image."""
        others = {name: e for name, e in self._entries.items() if name not in self._new}
        baked = [e for e in others.values() if "project" not in e and not self._owns(e)]
        for name, entry in self._entries.items():
            source, peers = (entry, others) if name in others else (self._new[name], self._entries)
            edges = {key: [n for n in source[key] if n in peers] for key in ("follows", "needs")}
            if name not in others and not edges["follows"]:
                ahead = (e for e in baked if (e["phase"], e["start"]) == (entry["phase"], "boot"))
                edges["follows"] = [e["name"] for e in ahead]
            self._entries[name] = entry | edges

    def _compare(self, taken: Sequence[str]) -> None:
        ran = _running(self._old, self._state.started)
        runs = _running(self._entries, self._started)
        touched = [name for name in taken if self._differs(name) or (name in runs) != (name in ran)]
        known = [name for name in (*touched, *self._gone) if name in self._old]
        before = self._state.inventories(known)
        applied = {
            label: obj
            for name in known
            if name in ran
            for label, obj in before[name]["objects"].items()
        }
        self._kept |= {label for label, obj in applied.items() if obj.get("keep")}
        for name in self._gone:
            paths = [*before[name]["files"], inventory_file(name)]
            self._obsolete += [f"state/steps/{name}", *(f"addons/{path}" for path in paths)]
        for name in touched:
            now = orjson.loads(self._files[inventory_file(name)])
            self._kept -= now["objects"].keys()
            had = before[name]["files"] if name in before else {}
            paths = [path for path, found in now["files"].items() if had.get(path) != found]
            paths += [inventory_file(name), tasks_file(name)]
            self._sent |= {path: self._files[path] for path in paths}
            self._obsolete += [f"addons/{path}" for path in had if path not in now["files"]]
            renewed = self._compare_objects(name, now["objects"], applied) if name in runs else {}
            self._renew(name, now["objects"], renewed)

    def _differs(self, name: str) -> bool:
        new, old = self._new[name], self._old.get(name)
        return (
            not old
            or old["content"] != new["content"]
            or bool(self._inputs.keys() & new["inputs"] or self._stale(name))
            or bool(self._state.failed_objects(name))
            or self._lacks_an_object(name)
        )

    def _lacks_an_object(self, name: str) -> bool:
        return bool(self._missing) and not self._missing.isdisjoint(
            orjson.loads(self._files[inventory_file(name)])["objects"]
        )

    def _stale(self, name: str) -> set[str]:
        """The addon's images that have changed since it was last applied."""
        seen = self._old.get(name, {}).get("epochs", {})
        return {i for i in self._new[name]["images"] if self.epochs.get(i) != seen.get(i)}

    def _compare_objects(self, name: str, objects: Json, applied: Json) -> dict[str, str]:
        """Lists the changes, and gives the time at which each workload last needed new pods."""
        earlier = self._old.get(name, {}).get("renewed", {})
        renewed = {label: time for label, time in earlier.items() if label in objects}
        stale, failed = self._stale(name), self._state.failed_objects(name)
        for label, obj in objects.items():
            # A workload that is new to nodeimg may well be in the cluster, on the image before.
            is_adopted = label not in applied and self._changing.intersection(obj.get("images", ()))
            if label in self._missing or is_adopted:
                renewed[label] = self._time
            if label in self._missing or not (old := applied.get(label)):
                self._lists["created"].append(label)
                continue
            changed = old["digest"] != obj["digest"] or bool(self._inputs.keys() & obj["inputs"])
            is_stale = bool(stale.intersection(obj.get("images", ())))
            if obj.get("renewal") == "replace":
                renews = changed or is_stale or label in failed
            else:
                renews = is_stale and old.get("template", obj["template"]) == obj["template"]
            if renews:
                renewed[label] = self._time
            if changed or renews:
                self._lists["changed" if changed else "restarted"].append(label)
        return renewed

    def _renew(self, name: str, objects: Json, renewed: Mapping[str, str]) -> None:
        """Renewals stay in the plan, and the node remembers them, so a killed run loses none."""
        new, entry = self._new[name], self._entries[name]
        epochs = {image: self.epochs[image] for image in new["images"] if image in self.epochs}
        entry.pop("renewed", None)
        entry |= {"key": new["key"], **({"epochs": epochs} if epochs else {})}
        if renewed:
            entry |= {"key": f"{digest(renewed)}:{new['key']}", "renewed": renewed}
            self._sent |= with_renewals(name, self._files, objects, renewed)

    def is_needed(self) -> bool:
        return bool(
            self._entries != self._old
            or self._started != self._state.started
            or self._inputs
            or self._sent
            or not self._state.index["cluster"]
            or not {*self._index["skippedImages"]} <= {*self._state.index["skippedImages"]}
            or self._state.status.get("state") in ("failed", "timeout")
        )

    def plan_removal(self) -> None:
        own = [
            obj
            for obj in self._state.created()
            if obj.project in self._projects and (not self._only or obj.addon in self._only)
        ]
        listed = [orjson.loads(self._files[inventory_file(name)]) for name in self._new]
        gone: list[Created] = unlisted(own, self._kept | _labels(listed))
        if gone:
            others = [n for n, e in self._entries.items() if inventory_file(n) not in self._sent]
            gone = unlisted(gone, _labels(self._state.inventories(others).values()))
        if gone:
            self._entries[REMOVAL], files = removal(gone, self._time)
            self._sent |= files
            self._lists["removed"] += dict.fromkeys(obj.label for obj in gone)

    def payload(self) -> dict[str, bytes]:
        old = self._state.index
        # kind is long done with a cluster that had no plan, and its last object may be gone.
        kind: list[Json] = next(
            (task["steps"] for task in old["cluster"] if task["id"] == "kind"), []
        )
        index = {
            "addons": list(self._entries.values()),
            "inputs": self._declared,
            "skippedImages": sorted({*old["skippedImages"], *self._index["skippedImages"]}),
            "bakedBy": self._baked_by,
            "kept": sorted(self._kept),
            "cluster": [
                t | {"steps": kind} if t["id"] == "kind" else t for t in self._index["cluster"]
            ],
        }
        obsolete = (p for p in self._obsolete if p.removeprefix("addons/") not in self._sent)
        return {
            **{f"addons/{path}": data for path, data in self._sent.items()},
            **input_files(self._inputs),
            "state/started": _lines(sorted(self._started)),
            "obsolete": _lines(obsolete),
            INDEX: write_index(index),
        }

    def changes(self) -> Changes:
        return Changes(**{name: tuple(dict.fromkeys(found)) for name, found in self._lists.items()})


def _running(entries: Mapping[str, Json], started: Iterable[str]) -> set[str]:
    at_boot = (name for name, entry in entries.items() if entry["start"] == "boot")
    return _with_needs([*at_boot, *started], entries)


def _with_needs(names: Iterable[str], entries: Mapping[str, Json]) -> set[str]:
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in entries and name not in found:
            found.add(name)
            waiting += entries[name]["needs"]
    return found


def _labels(inventories: Iterable[Json]) -> set[str]:
    return {label for each in inventories for label in (*each["objects"], *each["mentioned"])}


def check_names(what: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            choices = f"Choose from: {', '.join(dict.fromkeys(known))}." if known else None
            raise UsageError(
                f"there is no {what} named {name!r}", did_you_mean(name, known) or choices
            )


def input_files(values: Mapping[str, str]) -> dict[str, bytes]:
    for name, value in values.items():
        if not name.replace("-", "_").replace("_", "a").isalnum() or "\0" in value:
            raise UsageError(f"the input {name!r} has an odd name, or a zero byte in its value")
    return {f"state/inputs/{name}": _encoded(value) for name, value in values.items()}


def _encoded(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
