"""The steps that wait for admission webhooks to answer, and prove that they act."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from nodeimg.kube.model import Json
from nodeimg.plan.admission import Gate, Webhook
from nodeimg.plan.apply import Applier
from nodeimg.plan.model import ApiCall, Await, Send, Step, concerning
from nodeimg.plan.paths import collection_path, escape, object_path
from nodeimg.plan.readiness import Watch
from nodeimg.plan.requests import Requests, apply_request, delete_request, encode


@dataclass(frozen=True)
class ProbeWebhook(Step):
    """Waits until the webhook `name`, of the configuration at `path`, answers."""

    do = "webhook"
    remembered = False
    object: str
    path: str
    name: str


def open_gate(gate: Gate, number: int, probe: bool, applier: Applier) -> list[Step]:
    """Waits until the webhooks answer, gives held ones their rules, and waits until they act."""
    configurations = list({id(w.configuration): w.configuration for w in gate.webhooks}.values())
    steps: list[Step] = list(_probes(gate.webhooks)) if probe else []
    if any(webhook.is_broad for webhook in gate.held):
        steps.append(Await("joined"))
    for configuration in configurations:
        if names := {w.name for w in gate.held if w.configuration is configuration}:
            others = applier.held[id(configuration)] - names
            steps.append(applier.requests.activate(configuration, names, others))
    if probe:
        steps += concerning(configurations, _catch_up(gate.webhooks, number, applier.requests))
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


def _catch_up(webhooks: Sequence[Webhook], number: int, requests: Requests) -> list[Step]:
    """Returns once admission has seen every change so far.

    The API server learns of configurations in order, but a moment after it stores them. So add one
    more, which refuses one marked object, and try that object until it is refused.
    """
    create, attempt, delete = [], [], []
    leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
    for kind, example in {w.configuration.kind: w.configuration for w in webhooks}.items():
        name = f"0-nodeimg-{requests.addon}".replace("_", "-")[:50].rstrip("-.")
        name += f"-{number}" if number else ""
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
