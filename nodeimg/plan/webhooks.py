"""Admission webhooks: whose they are, when they may act, and proof that they do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import orjson

from nodeimg.kube.fields import dig
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import Addon, ApiCall, Await, Send, Step, concerning
from nodeimg.plan.order import Order
from nodeimg.plan.paths import collection_path, escape, object_path
from nodeimg.plan.readiness import Watch
from nodeimg.plan.requests import Requests, apply_request, delete_request, encode
from nodeimg.plan.stages import is_built_in_group, is_workload, pod_template

_CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


@dataclass(frozen=True)
class ProbeWebhook(Step):
    """Waits until the webhook `name`, of the configuration at `path`, answers."""

    do = "webhook"
    remembered = False
    object: str
    path: str
    name: str


@dataclass(frozen=True)
class Webhook:
    configuration: KubeObject
    entry: Json

    @property
    def service(self) -> tuple[str, str] | None:
        service = dig(self.entry, "clientConfig", "service")
        return (service["namespace"], service["name"]) if service else None

    @property
    def rules(self) -> list[Json]:
        return self.entry.get("rules") or []

    @property
    def held(self) -> bool:
        """Whether it could block kind or its own pods, so that it gets its rules last."""
        return any(
            is_built_in_group(group) and group != "networking.k8s.io"
            for rule in self.rules
            for group in rule.get("apiGroups") or ()
        )

    def matches(self, obj: KubeObject) -> bool:
        targets = [(obj.group, obj.resource.plural if obj.resource else "*")]
        if is_workload(obj):
            targets.append(("", "pods"))
        return any(
            {group, "*"} & set(rule.get("apiGroups") or ())
            and {plural, "*", "*/*"} & set(rule.get("resources") or ())
            for rule in self.rules
            for group, plural in targets
        )


def webhooks_of(obj: KubeObject) -> list[Webhook]:
    if obj.group != "admissionregistration.k8s.io" or obj.kind not in _CONFIGURATIONS:
        return []
    return [Webhook(obj, entry) for entry in obj.body.get("webhooks") or ()]


def without_held_rules(obj: KubeObject) -> Json | None:
    """The configuration as it is first applied, if that differs from the whole."""
    webhooks = webhooks_of(obj)
    if not any(webhook.held for webhook in webhooks):
        return None
    entries = [{**w.entry, "rules": []} if w.held else w.entry for w in webhooks]
    return {**obj.body, "webhooks": entries}


def assign_webhooks(addons: Sequence[Addon], order: Order) -> Mapping[str, list[Webhook]]:
    """Gives each webhook to the addon that holds its Service, unless that one is done by then."""
    holders: dict[tuple[str, str] | None, str] = {
        (obj.namespace, obj.name): addon.spec.name
        for addon in addons
        for obj in addon.objects
        if (obj.group, obj.kind) == ("", "Service")
    }
    owned = defaultdict(list)
    for addon in addons:
        name = addon.spec.name
        for webhook in (webhook for obj in addon.objects for webhook in webhooks_of(obj)):
            holder = holders.get(webhook.service, name)
            owned[name if holder in order.ancestors[name] else holder].append(webhook)
    return owned


def subjects(objects: Sequence[KubeObject], webhooks: Sequence[Webhook]) -> Iterator[KubeObject]:
    """The objects that must wait for their own addon's webhooks."""
    if not webhooks:
        return
    homes = {webhook.service[0] for webhook in webhooks if webhook.service}
    at_home = [obj for obj in objects if obj.namespace in homes]
    mentioned = orjson.dumps([dig(pod_template(o), "spec") for o in at_home if is_workload(o)])
    selectors = [dig(o.body, "spec", "selector") for o in at_home if o.kind == "Service"]

    def may_serve_webhook(obj: KubeObject) -> bool:
        if obj.namespace and obj.namespace not in homes:
            return False
        if obj.kind == "Pod":
            labels = dig(obj.body, "metadata", "labels") or {}
            return any(s and s.items() <= labels.items() for s in selectors)
        return obj.kind not in ("ConfigMap", "Secret") or orjson.dumps(obj.name) in mentioned

    listed_before: list[Webhook] = []
    for obj in objects:
        if any(not webhook.held and webhook.matches(obj) for webhook in webhooks) or (
            any(webhook.matches(obj) for webhook in listed_before) and not may_serve_webhook(obj)
        ):
            yield obj
        listed_before += [webhook for webhook in webhooks if webhook.configuration is obj]


def activate(webhooks: Sequence[Webhook], probe: bool, requests: Requests) -> list[Step]:
    """Waits until the webhooks answer, gives held ones their rules, and waits until they act."""
    steps: list[Step] = list(_probes(webhooks)) if probe else []
    if held := [webhook for webhook in webhooks if webhook.held]:
        patches = (
            requests.patch(
                w.configuration, {"webhooks": [{"name": w.entry["name"], "rules": w.rules}]}
            )
            for w in held
        )
        steps += [Await("joined"), Send(tuple(patches))]
    if probe and webhooks:
        steps += concerning([w.configuration for w in webhooks], _catch_up(webhooks, requests))
    return steps


def _probes(webhooks: Sequence[Webhook]) -> Iterator[Step]:
    """One probe for each Service that a configuration calls."""
    distinct = {(str(w.configuration), w.service): w for w in webhooks if w.service}
    for namespace, name in dict.fromkeys(service for _, service in distinct):
        slices = f"/apis/discovery.k8s.io/v1/namespaces/{escape(namespace)}/endpointslices"
        query = f"labelSelector=kubernetes.io/service-name%3D{escape(name)}"
        yield Watch("Service", f"{slices}?{query}", "endpoints", (f"{namespace}/{name}",))
    for (label, _), webhook in distinct.items():
        yield ProbeWebhook(label, object_path(webhook.configuration), webhook.entry["name"])


def _catch_up(webhooks: Sequence[Webhook], requests: Requests) -> list[Step]:
    """Returns once admission has seen every change so far.

    The API server learns of configurations in order, but a moment after it stores them. So add one
    more, which refuses one marked object, and try that object until it is refused.
    """
    create, attempt, delete = [], [], []
    leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
    for kind, example in {w.configuration.kind: w.configuration for w in webhooks}.items():
        name = f"0-nodeimg-{requests.addon}".replace("_", "-")[:50].rstrip("-.")
        labels = {f"nodeimg-{kind}": name}
        label, path = f"{kind} {name}", f"{collection_path(example)}/{name}"
        marker = requests.store("steps", label, encode(_marker(kind, name, labels)))
        lease = {"metadata": {"name": "nodeimg-probe", "labels": labels}}
        trial = requests.store("steps", f"{label} trial", encode(lease))
        create.append(apply_request(label, path, marker))
        attempt.append(
            ApiCall(
                label, "POST", f"{leases}?dryRun=All", "application/json", trial, "40[03]|422|500"
            )
        )
        delete.append(delete_request(label, path))
    return [Send(tuple(batch)) for batch in (create, attempt, delete)]


def _marker(kind: str, name: str, labels: Mapping[str, str]) -> Json:
    rule = {
        "operations": ["CREATE"],
        "apiGroups": ["coordination.k8s.io"],
        "apiVersions": ["v1"],
        "resources": ["leases"],
    }
    webhook = {
        "name": "marker.nodeimg.invalid",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "rules": [rule],
        "objectSelector": {"matchLabels": labels},
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "webhooks": [webhook],
    }
