"""The addons that every way brings up, as waves: each is applied when the last is ready."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from bench import images
from bench.measure import run

Json = dict[str, Any]

WEBHOOK = Path(__file__).with_name("webhook.py")
CRDS = 10
FIELDS_PER_CRD = 300


@dataclass(frozen=True)
class Addons:
    name: str
    images: tuple[str, ...]
    waves: tuple[tuple[Json, ...], ...]

    def write(self, folder: Path) -> list[Path]:
        paths = [folder / f"wave{number}.yaml" for number in range(len(self.waves))]
        for path, wave in zip(paths, self.waves, strict=True):
            path.write_text(yaml.safe_dump_all(wave))
        return paths


def flat(name: str, stack: images.Stack) -> Addons:
    """One DaemonSet for each image."""
    references = images.publish(stack)
    wave = tuple(workload("DaemonSet", f"app{n}", image) for n, image in enumerate(references))
    return Addons(name, tuple(references), (wave,))


def large(scratch: Path) -> Addons:
    """CRDs and a webhook, then what it admits, then what needs that. Half run on every node."""
    references = images.publish(images.LARGE)
    kinds = ("DaemonSet", "Deployment")
    apps = [workload(kinds[n % 2], f"app{n}", image) for n, image in enumerate(references)]
    tools = os.environ["LAB_TOOLS_IMAGE"]
    resources = [
        {"apiVersion": "bench.example.com/v1", "kind": f"Thing{n}", "metadata": {"name": "one"}}
        for n in range(CRDS)
    ]
    waves = (
        (*map(_crd, range(CRDS)), *_webhook(tools, scratch), *apps[:4]),
        (*resources, *apps[4:8]),
        tuple(apps[8:]),
    )
    return Addons("large", (*references, tools), waves)


def workload(
    kind: str, name: str, image: str, command: Sequence[str] = ("sleep", "9999"), **container: Any
) -> Json:
    labels = {"app": name}
    pod: Json = {
        "containers": [{"name": "app", "image": image, "command": [*command], **container}]
    }
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": dict(labels)}, "spec": pod},
    }
    if kind == "DaemonSet":
        pod["tolerations"] = [
            {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}
        ]
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _crd(number: int) -> Json:
    fields = {
        f"field{n}": {"type": "string", "description": f"What field {n} is for. " * 12}
        for n in range(FIELDS_PER_CRD)
    }
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"thing{number}s.bench.example.com"},
        "spec": {
            "group": "bench.example.com",
            "scope": "Namespaced",
            "names": {"kind": f"Thing{number}", "plural": f"thing{number}s"},
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _webhook(image: str, scratch: Path) -> list[Json]:
    key, certificate = scratch / "webhook.key", scratch / "webhook.crt"
    if not certificate.exists():
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=webhook"),
            *("-days", "3650", "-addext", "subjectAltName=DNS:webhook.default.svc"),
            *("-keyout", key, "-out", certificate),
        )
    deployment = workload(
        "Deployment",
        "webhook",
        image,
        ("python3", "-c", WEBHOOK.read_text()),
        readinessProbe={"tcpSocket": {"port": 8443}, "periodSeconds": 1},
        volumeMounts=[{"name": "tls", "mountPath": "/tls"}],
    )
    volume = {"name": "tls", "secret": {"secretName": "webhook"}}
    deployment["spec"]["template"]["spec"]["volumes"] = [volume]
    rule = {"apiGroups": ["bench.example.com"], "apiVersions": ["*"], "resources": ["*"]}
    hook = {
        "name": "things.bench.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 2,
        "rules": [{**rule, "operations": ["CREATE"]}],
        "clientConfig": {
            "service": {"namespace": "default", "name": "webhook"},
            "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
        },
    }

    def named(api_version: str, kind: str, **rest: Any) -> Json:
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "webhook"}, **rest}

    ports = [{"port": 443, "targetPort": 8443}]
    return [
        named("v1", "Secret", stringData={"key": key.read_text(), "crt": certificate.read_text()}),
        named("v1", "Service", spec={"selector": {"app": "webhook"}, "ports": ports}),
        named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhooks=[hook]),
        deployment,
    ]
