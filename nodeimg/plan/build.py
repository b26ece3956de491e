"""Addons to plan.json and the files that it names."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from nodeimg.config.model import Config
from nodeimg.kube.api import Api
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import BUILT_IN_NAMESPACES, Json, KubeObject, is_namespace
from nodeimg.plan.admission import assign_webhooks
from nodeimg.plan.checks import checks_of
from nodeimg.plan.cluster import cluster_tasks
from nodeimg.plan.deadlocks import check_deadlocks
from nodeimg.plan.filling import check_inputs, default_files, fill_step, fillable, with_filling
from nodeimg.plan.index import (
    checks_file,
    inventory_file,
    may_define,
    tasks_file,
    turn,
    write_index,
)
from nodeimg.plan.inventory import inventory
from nodeimg.plan.keys import Keys, digest, with_inputs
from nodeimg.plan.model import Addon
from nodeimg.plan.order import check_manual, order_addons
from nodeimg.plan.readiness import Readiness
from nodeimg.plan.requests import encode
from nodeimg.plan.tasks import AddonTasks
from nodeimg.plan.wait_entries import check_wait_entries
from nodeimg.support.errors import Blamed


def check_plan(addons: Sequence[Addon], config: Config, api: Api) -> list[Blamed]:
    """What would keep a boot from ending. Safe on objects that failed their schemas."""
    return [
        *check_manual(addons),
        *((a.spec.name, problem) for a in addons for problem in check_inputs(a, config.inputs)),
        *check_deadlocks(addons),
        *check_wait_entries(addons, api),
    ]


def plan_addons(
    addons: Sequence[Addon], config: Config, wanted: Container[str]
) -> Iterator[tuple[Json, dict[str, bytes]]]:
    """The entry and the files of each wanted one, of addons that passed every check."""
    prepared = [fillable(_with_names(addon), config.inputs) for addon in addons]
    addons = [addon for addon, _ in prepared]
    order = order_addons([addon.spec for addon in addons])
    webhooks = assign_webhooks(addons, order)
    readiness = Readiness(obj for addon in addons for obj in addon.objects)
    checks = checks_of(addons, webhooks)

    for addon, script_inputs in prepared:
        spec, name = addon.spec, addon.spec.name
        if name not in wanted:
            continue
        needs = [need for need in spec.needs or () if need in order.follows]
        maker = AddonTasks(addon, webhooks[name], readiness)
        defined = maker.define([may_define(name), *(["kind"] if _races_kind(addon) else [])])
        maker.install(
            needs=[defined, turn(name)],
            built_ins=[
                # Before the pod network, nodes can join but not be Ready.
                need if spec.phase == "addons" else "joined"
                for need in spec.needs or ()
                if need not in needs
            ],
        )
        fill = fill_step(maker.requests.files, config.inputs, script_inputs)
        own = maker.requests.files | default_files(name, fill, config.inputs)
        keys = Keys(name, own, {each: config.inputs[each] for each in fill.inputs})
        tasks = keys.write(with_filling(name, maker.tasks, fill))
        own[tasks_file(name)] = encode({"tasks": tasks})
        own[checks_file(name)] = dump_json(
            {"name": name, "timeout": spec.timeout_seconds, "checks": checks[name]}
        )
        listed = inventory(addon, tasks, keys, own)
        images = {image for obj in listed["objects"].values() for image in obj.get("images", ())}
        entry = {
            "name": name,
            "phase": spec.phase,
            "timeout": spec.timeout_seconds,
            "start": spec.start,
            "follows": order.follows[name],
            "needs": needs,
            "inputs": fill.inputs,
            "images": sorted(images),
            "content": digest(listed),
            "key": with_inputs(digest(listed), fill.inputs),
        }
        yield entry, own | {inventory_file(name): dump_json(listed)}


def plan_index(entries: Sequence[Json | None], config: Config) -> bytes:
    index = {
        "addons": entries,
        "inputs": sorted(config.inputs),
        "skippedImages": config.images.skip,
        "cluster": Keys("", {}, {}).write(list(cluster_tasks())),
    }
    return write_index(index)


def _races_kind(addon: Addon) -> bool:
    """Whether even its Namespaces and CRDs must wait until kind has applied its own objects."""
    kinds_own = (*BUILT_IN_NAMESPACES, "local-path-storage")
    touches_them = any(is_namespace(obj) and obj.name in kinds_own for obj in addon.objects)
    return touches_them or addon.spec.phase == "network"


def _with_names(addon: Addon) -> Addon:
    """Names each `generateName` object now, so that a retry or restart cannot create it twice."""
    counts: Counter[str] = Counter()

    def named(obj: KubeObject) -> KubeObject:
        if obj.name:
            return obj
        metadata, label = obj.body["metadata"], f"{addon.spec.name}/{obj}"
        counts[label] += 1
        suffix = hashlib.sha256(f"{label}/{counts[label]}".encode()).hexdigest()[:5]
        name = metadata["generateName"][:58] + suffix
        return replace(obj, body={**obj.body, "metadata": {**metadata, "name": name}})

    return replace(addon, objects=tuple(map(named, addon.objects)))
