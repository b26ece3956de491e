"""Rules for the kinds that make pods."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding, dig, items_at
from nodeimg.support.spelling import did_you_mean
from nodeimg.validate.rules import common as r


def _selects_its_pods(spec: Any, path: FieldPath) -> Iterator[Finding]:
    wanted = dig(spec, "selector", "matchLabels")
    if spec.get("selector") is not None and not (
        wanted or dig(spec, "selector", "matchExpressions")
    ):
        yield Finding((*path, "selector"), "is empty", "Add `matchLabels`.")
    for key, value in wanted.items() if isinstance(wanted, dict) else ():
        if (dig(spec, "template", "metadata", "labels", key) or "") != (value or ""):
            yield Finding(
                (*path, "selector", "matchLabels", key),
                "does not match the labels of the pod template",
                "Give template.metadata.labels the same label.",
            )


def _mounts_exist(*steps: str) -> r.Rule:
    """`steps` lead to the pod spec. A StatefulSet's claims are volumes too."""

    def rule(spec: Any, path: FieldPath) -> Iterator[Finding]:
        pod = dig(spec, *steps)
        volumes = [str(volume.get("name")) for _, volume in items_at(pod, "volumes")]
        claims = items_at(spec, "volumeClaimTemplates")
        volumes += [str(dig(claim, "metadata", "name")) for _, claim in claims]
        for key in ("initContainers", "containers"):
            for number, container in items_at(pod, key):
                for index, mount in items_at(container, "volumeMounts"):
                    if (name := mount.get("name")) and str(name) not in volumes:
                        at = (*path, *steps, key, number, "volumeMounts", index, "name")
                        remedy = did_you_mean(str(name), volumes) or "Add it under `volumes`."
                        yield Finding(at, "names no volume of the pod", remedy)

    return rule


_KEEPS_RUNNING = (
    r.required("selector", "template"),
    _selects_its_pods,
    _mounts_exist("template", "spec"),
    r.inside("template.spec", r.field("restartPolicy", r.among("Always"))),
)
_ENDS = (r.required("restartPolicy"), r.field("restartPolicy", r.among("Never", "OnFailure")))
_COUNT_OR_SHARE = (
    r.between(0),
    r.text("a percentage", r"\d+%", 20, "Write a number without quotes, or a share such as 25%."),
)

RULES: r.Table = {
    "core.v1.Pod spec": [_mounts_exist()],
    "apps.v1.Deployment": [r.required("spec")],
    "apps.v1.DeploymentSpec": _KEEPS_RUNNING,
    "apps.v1.DeploymentSpec replicas": [r.between(0)],
    "apps.v1.DeploymentStrategy": [
        r.when("type", ("Recreate",), r.forbidden("rollingUpdate", "when type is Recreate"))
    ],
    "apps.v1.DeploymentStrategy type": [r.among("RollingUpdate", "Recreate")],
    "apps.v1.RollingUpdateDeployment maxSurge": _COUNT_OR_SHARE,
    "apps.v1.RollingUpdateDeployment maxUnavailable": _COUNT_OR_SHARE,
    "apps.v1.DaemonSet": [r.required("spec")],
    "apps.v1.DaemonSetSpec": _KEEPS_RUNNING,
    "apps.v1.DaemonSetUpdateStrategy type": [r.among("RollingUpdate", "OnDelete")],
    "apps.v1.ReplicaSet": [r.required("spec")],
    "apps.v1.ReplicaSetSpec": _KEEPS_RUNNING,
    "apps.v1.StatefulSet": [r.required("spec")],
    "apps.v1.StatefulSetSpec": _KEEPS_RUNNING,
    "apps.v1.StatefulSetSpec replicas": [r.between(0)],
    "apps.v1.StatefulSetSpec podManagementPolicy": [r.among("OrderedReady", "Parallel")],
    "batch.v1.Job": [r.required("spec")],
    "batch.v1.JobSpec": [
        r.required("template"),
        _mounts_exist("template", "spec"),
        r.inside("template.spec", *_ENDS),
    ],
    "batch.v1.CronJob": [r.required("spec")],
    "batch.v1.CronJobSpec": [r.required("schedule", "jobTemplate")],
    "batch.v1.CronJobSpec concurrencyPolicy": [r.among("Allow", "Forbid", "Replace")],
    "batch.v1.JobTemplateSpec": [r.required("spec")],
    "autoscaling.v2.HorizontalPodAutoscaler": [r.required("spec")],
    "autoscaling.v2.HorizontalPodAutoscalerSpec": [r.required("scaleTargetRef", "maxReplicas")],
    "autoscaling.v2.CrossVersionObjectReference": [r.required("kind", "name")],
    "autoscaling.v2.MetricSpec": [
        r.required("type"),
        r.when("type", ("Resource",), r.required("resource")),
    ],
    "autoscaling.v2.ResourceMetricSource": [r.required("name", "target")],
    "autoscaling.v2.MetricTarget": [
        r.required("type"),
        r.any_of("averageUtilization", "averageValue", "value"),
    ],
    "policy.v1.PodDisruptionBudgetSpec minAvailable": _COUNT_OR_SHARE,
    "policy.v1.PodDisruptionBudgetSpec maxUnavailable": _COUNT_OR_SHARE,
    "policy.v1.PodDisruptionBudgetSpec": [r.at_most_one("minAvailable", "maxUnavailable")],
}
