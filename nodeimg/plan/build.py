"""Addons to plan.json and the files that it names."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nodeimg.config.model import BUILT_IN_NEEDS, PHASES, AddonSpec, ImageOptions
from nodeimg.kube.model import KubeObject
from nodeimg.plan.accounts import controller_accounts
from nodeimg.plan.deadlocks import check_deadlocks
from nodeimg.plan.model import FORMAT, Addon, Call, Task, Watch
from nodeimg.plan.order import Order, check_needs, order_addons
from nodeimg.plan.readiness import printed_conditions
from nodeimg.plan.requests import encode
from nodeimg.plan.stages import is_crd
from nodeimg.plan.tasks import AddonTasks
from nodeimg.plan.webhooks import assign_webhooks
from nodeimg.support.errors import Problem

# The last object that kind itself applies. Anything earlier would race kind and kubeadm.
_KIND_IS_DONE = Watch(
    "ConfigMap",
    "/api/v1/namespaces/local-path-storage/configmaps",
    "exists",
    ("local-path-config",),
)
_DNS_HAS_ENDPOINTS = Watch(
    "Service",
    "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
    "?labelSelector=kubernetes.io/service-name%3Dkube-dns",
    "endpoints",
    ("kube-system/kube-dns",),
)


def check_plan(addons: Sequence[Addon]) -> list[Problem]:
    """What would keep a boot from ending. Safe on objects that failed their schemas."""
    return [*check_needs([addon.spec for addon in addons]), *check_deadlocks(addons)]


def make_plan(addons: Sequence[Addon], images: ImageOptions, minor: int) -> dict[str, bytes]:
    """The files under /user/addons, for addons that passed every check on Kubernetes 1.`minor`."""
    addons = [_with_names(addon) for addon in addons]
    specs = [addon.spec for addon in addons]
    order = order_addons(specs)
    webhooks = assign_webhooks(addons, order)
    conditions = printed_conditions(o for addon in addons for o in addon.objects if is_crd(o))
    makers = {a.spec.name: AddonTasks(a, webhooks[a.spec.name], conditions) for a in addons}

    tasks = [*_cluster_tasks(specs, minor), *_phase_tasks(specs, order, makers)]
    files = {path: data for m in makers.values() for path, data in m.requests.files.items()}
    plan = {
        "format": FORMAT,
        "addons": [
            {"name": spec.name, "phase": spec.phase, "timeout": spec.timeout_seconds}
            for spec in sorted(specs, key=lambda spec: PHASES.index(spec.phase))
        ],
        "skippedImages": images.skip,
        "templates": [path for path, data in files.items() if b"${cluster." in data],
        "tasks": tasks,
    }
    return {"plan.json": encode(plan), **files}


def _cluster_tasks(specs: Sequence[AddonSpec], minor: int) -> Iterator[Task]:
    yield Task("accounts", steps=(Call("accounts", tuple(controller_accounts(minor))),))
    yield Task("kind", steps=(Call("announce"), _KIND_IS_DONE))
    yield Task("joined", needs=("kind",), steps=(Call("nodes", ("joined",)),))
    yield Task("nodes", needs=("joined",), steps=(Call("nodes", ("schedulable",)),))
    if any("dns" in (spec.needs or ()) for spec in specs):
        yield Task("dns", needs=("joined",), steps=(_DNS_HAS_ENDPOINTS, Call("dns")))


def _phase_tasks(
    specs: Sequence[AddonSpec], order: Order, makers: Mapping[str, AddonTasks]
) -> Iterator[Task]:
    gate = "kind"
    for phase in PHASES:
        members = [spec for spec in specs if spec.phase == phase]
        if not members:
            continue
        # `after`, not `needs`: a refused CRD stops only the addons that wait for its addon.
        defined = Task(
            f"{phase} defined", after=tuple(makers[s.name].define([gate]) for s in members)
        )
        yield defined
        for spec in members:
            peers = order.follows[spec.name]
            named = [need for need in spec.needs or () if need not in peers]
            makers[spec.name].install(
                needs=[
                    f"{spec.name}/define",
                    defined.id,
                    *(f"{name}/usable" for name in peers),
                    *(f"{name}/ready" for name in named if name in makers),
                ],
                built_ins=[
                    # Before the pod network, nodes can join but not be Ready.
                    name if phase == "addons" else "joined"
                    for name in named
                    if name in BUILT_IN_NEEDS and name not in makers
                ],
            )
            yield from makers[spec.name].tasks
        gate = f"{phase} usable"
        yield Task(gate, needs=tuple(f"{spec.name}/usable" for spec in members))


def _with_names(addon: Addon) -> Addon:
    """Names each `generateName` object now, so that a retry or restart cannot create it twice."""

    def named(position: int, obj: KubeObject) -> KubeObject:
        if obj.name:
            return obj
        metadata = obj.body["metadata"]
        suffix = hashlib.sha256(f"{addon.spec.name}/{position}".encode()).hexdigest()[:5]
        name = metadata["generateName"][:58] + suffix
        return replace(obj, body={**obj.body, "metadata": {**metadata, "name": name}})

    return replace(addon, objects=tuple(named(*item) for item in enumerate(addon.objects)))
