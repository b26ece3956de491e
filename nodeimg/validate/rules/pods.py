"""Rules for what a pod spec holds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding, dig, items_at
from nodeimg.validate.rules import common as r
from nodeimg.validate.rules.metadata import LABELS_AND_ANNOTATIONS

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d{1,3})?)(m|[kMGT]|[KMGT]i)?")
_UNITS: dict[str | None, Decimal] = {
    None: Decimal(1),
    "m": Decimal("0.001"),
    **{unit: Decimal(1000**power) for power, unit in enumerate("kMGT", 1)},
    **{f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGT", 1)},
}


def _amount(quantity: Any) -> Decimal | None:
    match = _AMOUNT.fullmatch(str(quantity))
    return Decimal(match[1]) * _UNITS[match[2]] if match else None


def _requests_within_limits(resources: Any, path: FieldPath) -> Iterator[Finding]:
    for name in ("cpu", "memory", "ephemeral-storage"):
        request, limit = (_amount(dig(resources, key, name)) for key in ("requests", "limits"))
        if request is not None and limit is not None and request > limit:
            yield Finding((*path, "requests", name), "is above its limit", "Raise the limit.")


def _distinct_port_names(container: Any, path: FieldPath) -> Iterator[Finding]:
    seen: dict[str, int] = {}
    for index, port in items_at(container, "ports"):
        if (name := port.get("name")) and (first := seen.setdefault(str(name), index)) != index:
            message = f"has the same name as item {first}"
            yield Finding((*path, "ports", index), message, "Rename or remove one of them.")


def _one_volume_source(volume: Any, path: FieldPath) -> Iterator[Finding]:
    sources = [key for key, value in volume.items() if isinstance(value, dict)]
    yield from r.at_most_one(*sources)(volume, path)


def _with_values(*operators: str) -> tuple[r.Rule, ...]:
    return (
        r.required("key", "operator"),
        r.field("operator", r.among(*operators, "Exists", "DoesNotExist")),
        r.when("operator", operators, r.required("values")),
        r.when("operator", ("Exists", "DoesNotExist"), r.forbidden("values", "for this operator")),
    )


_ENV_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")
_HOST_PATHS = ("Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket")
_FILE_MODE = r.between(0, 0o777)

RULES: r.Table = {
    "core.v1.Pod": [r.required("spec")],
    "core.v1.PodTemplateSpec": [r.required("spec"), r.inside("metadata", *LABELS_AND_ANNOTATIONS)],
    "core.v1.PodSpec": [
        r.required("containers"),
        r.when("dnsPolicy", ("None",), r.required("dnsConfig")),
    ],
    "core.v1.PodSpec restartPolicy": [r.among("Always", "OnFailure", "Never")],
    "core.v1.PodSpec dnsPolicy": [
        r.among("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
    ],
    "core.v1.PodSpec nodeSelector": [r.labels],
    "core.v1.PodSpec serviceAccountName": [r.subdomain],
    "core.v1.PodSpec priorityClassName": [r.subdomain],
    "core.v1.Container": [
        r.required("name", "image"),
        r.inside("resources", _requests_within_limits),
        _distinct_port_names,
    ],
    "core.v1.Container name": [r.dns_label],
    "core.v1.Container imagePullPolicy": [r.among("Always", "IfNotPresent", "Never")],
    "core.v1.Container terminationMessagePolicy": [r.among("File", "FallbackToLogsOnError")],
    "core.v1.ContainerPort": [r.required("containerPort")],
    "core.v1.ContainerPort containerPort": [r.port],
    "core.v1.ContainerPort hostPort": [r.between(0, 65535)],
    "core.v1.ContainerPort name": [r.port_name],
    "core.v1.ContainerPort protocol": [r.protocol],
    "core.v1.EnvVar": [r.required("name"), r.at_most_one("value", "valueFrom")],
    "core.v1.EnvVarSource": [r.exactly_one(*_ENV_SOURCES)],
    "core.v1.EnvFromSource": [r.exactly_one("configMapRef", "secretRef")],
    "core.v1.ConfigMapEnvSource": [r.required("name")],
    "core.v1.SecretEnvSource": [r.required("name")],
    "core.v1.ConfigMapKeySelector": [r.required("name", "key")],
    "core.v1.SecretKeySelector": [r.required("name", "key")],
    "core.v1.ObjectFieldSelector": [r.required("fieldPath")],
    "core.v1.ResourceFieldSelector": [r.required("resource")],
    "core.v1.Probe": [r.exactly_one("exec", "httpGet", "tcpSocket", "grpc")],
    "core.v1.LifecycleHandler": [r.exactly_one("exec", "httpGet", "tcpSocket", "sleep")],
    "core.v1.ExecAction": [r.required("command")],
    "core.v1.GRPCAction": [r.required("port")],
    "core.v1.HTTPGetAction": [r.required("port")],
    "core.v1.HTTPGetAction port": [r.port, r.port_name],
    "core.v1.HTTPGetAction scheme": [r.among("HTTP", "HTTPS")],
    "core.v1.HTTPHeader": [r.required("name")],
    "core.v1.TCPSocketAction": [r.required("port")],
    "core.v1.TCPSocketAction port": [r.port, r.port_name],
    "core.v1.SeccompProfile": [r.required("type")],
    "core.v1.SeccompProfile type": [r.among("RuntimeDefault", "Localhost", "Unconfined")],
    "core.v1.VolumeMount": [r.required("name", "mountPath")],
    "core.v1.Volume": [r.required("name"), _one_volume_source],
    "core.v1.Volume name": [r.dns_label],
    "core.v1.ConfigMapVolumeSource": [r.required("name")],
    "core.v1.ConfigMapVolumeSource defaultMode": [_FILE_MODE],
    "core.v1.SecretVolumeSource": [r.required("secretName")],
    "core.v1.SecretVolumeSource defaultMode": [_FILE_MODE],
    "core.v1.KeyToPath": [r.required("key", "path")],
    "core.v1.KeyToPath mode": [_FILE_MODE],
    "core.v1.HostPathVolumeSource": [r.required("path")],
    "core.v1.HostPathVolumeSource type": [r.among(*_HOST_PATHS, "CharDevice", "BlockDevice")],
    "core.v1.PersistentVolumeClaimVolumeSource": [r.required("claimName")],
    "core.v1.CSIVolumeSource": [r.required("driver")],
    "core.v1.NFSVolumeSource": [r.required("server", "path")],
    "core.v1.DownwardAPIVolumeFile": [
        r.required("path"),
        r.exactly_one("fieldRef", "resourceFieldRef"),
    ],
    "core.v1.ConfigMapProjection": [r.required("name")],
    "core.v1.SecretProjection": [r.required("name")],
    "core.v1.ServiceAccountTokenProjection": [r.required("path")],
    "core.v1.Toleration": [
        r.when("operator", (None, "", "Equal"), r.required("key")),
        r.when("operator", ("Exists",), r.forbidden("value", "when operator is Exists")),
    ],
    "core.v1.Toleration effect": [r.among("NoSchedule", "PreferNoSchedule", "NoExecute")],
    "core.v1.Toleration operator": [r.among("Equal", "Exists", "Lt", "Gt")],
    "core.v1.NodeSelector": [r.required("nodeSelectorTerms")],
    "core.v1.NodeSelectorRequirement": _with_values("In", "NotIn", "Gt", "Lt"),
    "core.v1.PreferredSchedulingTerm": [r.required("weight")],
    "core.v1.PodAffinityTerm": [r.required("topologyKey")],
    "core.v1.WeightedPodAffinityTerm": [r.required("weight", "podAffinityTerm")],
    "core.v1.TopologySpreadConstraint": [r.required("maxSkew", "topologyKey", "whenUnsatisfiable")],
    "meta.v1.LabelSelectorRequirement": _with_values("In", "NotIn"),
    "meta.v1.LabelSelector matchLabels": [r.labels],
}
