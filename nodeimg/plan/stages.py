"""What kind of thing an object is, as far as the order of applying goes."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from nodeimg.kube.fields import dig
from nodeimg.kube.model import KubeObject, is_crd, is_namespace

WORKLOADS = {
    ("", "Pod"),
    ("", "ReplicationController"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
}

_BUILT_IN_DOTTED_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    )
}


class Stage(IntEnum):
    DEFINITIONS = 0
    CONFIGURATION = 1
    WORKLOADS = 2
    CUSTOM_RESOURCES = 3


def is_built_in_group(group: str) -> bool:
    return "." not in group or group in _BUILT_IN_DOTTED_GROUPS


def is_workload(obj: KubeObject) -> bool:
    return (obj.group, obj.kind) in WORKLOADS


def pod_template(workload: KubeObject) -> Any:
    return workload.body if workload.kind == "Pod" else dig(workload.body, "spec", "template")


def needs_pod_network(obj: KubeObject) -> bool:
    return is_workload(obj) and not dig(pod_template(obj), "spec", "hostNetwork")


def hook_weight(hook: KubeObject) -> int:
    try:
        return int(dig(hook.body, "metadata", "annotations", "helm.sh/hook-weight") or 0)
    except ValueError:
        return 0


def is_deleted_on_success(obj: KubeObject) -> bool:
    policy = dig(obj.body, "metadata", "annotations", "helm.sh/hook-delete-policy")
    return bool(obj.hooks) and "hook-succeeded" in str(policy).lower()


def stage_of(obj: KubeObject) -> Stage:
    if is_namespace(obj) or is_crd(obj):
        return Stage.DEFINITIONS
    if not is_built_in_group(obj.group):
        return Stage.CUSTOM_RESOURCES
    # The token controller deletes a token Secret that comes before its ServiceAccount.
    is_token = obj.body.get("type") == "kubernetes.io/service-account-token"
    if is_workload(obj) or is_token or obj.kind in ("CronJob", "APIService"):
        return Stage.WORKLOADS
    return Stage.CONFIGURATION
