"""Addons to plan.json and the files that it names."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from nodeimg.config.model import BUILT_IN_NEEDS, Config
from nodeimg.kube.api import Api
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.cluster import cluster_tasks
from nodeimg.plan.deadlocks import check_deadlocks
from nodeimg.plan.filling import with_filling
from nodeimg.plan.index import INDEX, checks_file, phase_gate, tasks_file, turn, write_index
from nodeimg.plan.keys import Keys, digest
from nodeimg.plan.model import Addon
from nodeimg.plan.order import check_needs, order_addons
from nodeimg.plan.readiness import checks_of, printed_conditions
from nodeimg.plan.requests import encode
from nodeimg.plan.stages import is_crd
from nodeimg.plan.tasks import AddonTasks
from nodeimg.plan.webhooks import assign_webhooks
from nodeimg.support.errors import Problem


def check_plan(addons: Sequence[Addon], config: Config, api: Api) -> list[Problem]:
    """What would keep a boot from ending. Safe on objects that failed their schemas."""
    return [*check_needs([addon.spec for addon in addons]), *check_deadlocks(addons)]


def make_plan(addons: Sequence[Addon], config: Config, api: Api) -> dict[str, bytes]:
    """The files of the node's folder of addons, for addons that passed every check."""
    addons = [_with_names(addon) for addon in addons]
    order = order_addons([addon.spec for addon in addons])
    webhooks = assign_webhooks(addons, order)
    conditions = printed_conditions(o for addon in addons for o in addon.objects if is_crd(o))
    checks = checks_of(addons, api)
    names = {addon.spec.name for addon in addons}

    files: dict[str, bytes] = {}
    entries: list[Json] = []
    for addon in addons:
        spec, name = addon.spec, addon.spec.name
        maker = AddonTasks(addon, webhooks[name], conditions)
        maker.install(
            needs=[maker.define([phase_gate(spec.phase)]), turn(name)],
            built_ins=[
                # Before the pod network, nodes can join but not be Ready.
                need if spec.phase == "addons" else "joined"
                for need in spec.needs or ()
                if need in BUILT_IN_NEEDS and need not in names
            ],
        )
        tasks = with_filling(name, maker.tasks, maker.requests.files)
        own = {
            tasks_file(name): encode({"tasks": Keys(name, maker.requests.files, tasks).tasks()}),
            checks_file(name): dump_json(
                {"name": name, "timeout": spec.timeout_seconds, "checks": checks[name]}
            ),
        }
        files |= maker.requests.files | own
        entries.append(
            {
                "name": name,
                "phase": spec.phase,
                "timeout": spec.timeout_seconds,
                "start": spec.start,
                "follows": order.follows[name],
                "needs": [need for need in spec.needs or () if need in names],
                "key": digest(b"".join(own.values())),
            }
        )
    cluster = Keys("", {}, list(cluster_tasks(api.minor))).tasks()
    return {INDEX: write_index(entries, cluster, config.images.skip), **files}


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
