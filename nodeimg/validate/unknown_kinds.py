"""Why the API server will not know an object's type, and what to write instead."""

from __future__ import annotations

from nodeimg.kube.api import Api
from nodeimg.kube.fields import Finding
from nodeimg.kube.manifest_object import ManifestObject, Severity
from nodeimg.kube.model import group_of
from nodeimg.support.errors import Problem
from nodeimg.support.spelling import did_you_mean
from nodeimg.validate.built_in import releases

_WORKLOADS = "DaemonSet Deployment ReplicaSet StatefulSet ControllerRevision"
# What went before the oldest release with a schema: the kinds, and the release that removed them.
_LONG_GONE: tuple[tuple[str, str, int], ...] = (
    ("extensions/v1beta1", f"{_WORKLOADS} NetworkPolicy PodSecurityPolicy", 16),
    ("apps/v1beta1", _WORKLOADS, 16),
    ("apps/v1beta2", _WORKLOADS, 16),
    ("extensions/v1beta1", "Ingress", 22),
    ("networking.k8s.io/v1beta1", "Ingress IngressClass", 22),
    ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 22),
    ("apiregistration.k8s.io/v1beta1", "APIService", 22),
    ("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration", 22),
    ("admissionregistration.k8s.io/v1beta1", "ValidatingWebhookConfiguration", 22),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", 22),
    ("coordination.k8s.io/v1beta1", "Lease", 22),
    ("rbac.authorization.k8s.io/v1beta1", "ClusterRole ClusterRoleBinding Role RoleBinding", 22),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", 22),
    ("storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", 22),
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler", 25),
    ("batch/v1beta1", "CronJob", 25),
    ("discovery.k8s.io/v1beta1", "EndpointSlice", 25),
    ("events.k8s.io/v1beta1", "Event", 25),
    ("node.k8s.io/v1beta1", "RuntimeClass", 25),
    ("policy/v1beta1", "PodDisruptionBudget PodSecurityPolicy", 25),
)
_AFTER_PSP = "Remove it, and label namespaces for Pod Security Admission instead."


def explain_unknown_kind(obj: ManifestObject, api: Api) -> Problem:
    """For an object whose kind is unknown or not served. An error only if nothing could mend it."""
    finding, severity = _explain(obj, api)
    return obj.problem(finding, severity if api.minor >= api.schema_minor else "warning")


def _explain(obj: ManifestObject, api: Api) -> tuple[Finding, Severity]:
    def about_version(message: str, remedy: str | None) -> Finding:
        return Finding(("apiVersion",), message, remedy)

    name, kind = f"{obj.api_version} {obj.kind}", api.kind_of(obj)
    successor = _successor(obj, api)
    use = f"Use {successor}." if successor else None
    if kind and not kind.custom:
        enable = "Turn it on under runtimeConfig and featureGates in the kind config."
        message = f"Kubernetes 1.{api.minor} does not serve {name} by default"
        return about_version(message, use or enable), "warning"
    if removed := _removed_in(obj, api):
        instead = _AFTER_PSP if obj.kind == "PodSecurityPolicy" else use or "Remove the object."
        return about_version(f"{name} was removed in Kubernetes 1.{removed}", instead), "error"
    if span := releases().get((obj.api_version, obj.kind)):
        message = f"{name} needs Kubernetes 1.{span[0]}, and the base has 1.{api.minor}"
        return about_version(message, use or "Build on a newer base."), "error"

    group = [(v, k) for v, k in api.kinds if group_of(v) == obj.group]
    if any(known == obj.kind and api.kinds[v, known].custom for v, known in group):
        return about_version(f"the CRD of {obj.kind} does not serve this version", use), "error"
    remedy = use or did_you_mean(obj.kind, (known for _, known in group))
    path = ("apiVersion",) if successor else ("kind",)
    # The group of a CRD must have a dot in it.
    if "." not in obj.group or any(not api.kinds[known].custom for known in group):
        message = f"Kubernetes 1.{api.schema_minor} has no {name}"
        finding = Finding(path, message, remedy or "Check apiVersion and kind.")
        return finding, "error" if api.minor == api.schema_minor else "warning"
    remedy = remedy or "Add the addon with its CRD, unless an operator creates that at run time."
    return Finding(path, f"no addon has a CRD for {name}", remedy), "warning"


def _removed_in(obj: ManifestObject, api: Api) -> int | None:
    span = releases().get((obj.api_version, obj.kind))
    if span and span[-1] < api.schema_minor:
        return span[-1] + 1
    for api_version, kinds, minor in _LONG_GONE:
        if api_version == obj.api_version and obj.kind in kinds.split() and minor <= api.minor:
            return minor
    return None


def _successor(obj: ManifestObject, api: Api) -> str | None:
    """The best served apiVersion for this kind: of the same group, stable, and newest."""
    served = [v for (v, name), kind in api.kinds.items() if name == obj.kind and kind.served]
    if "." in obj.group:
        groups = [group_of(version) for version in served]
        served = served if did_you_mean(obj.group, groups) else []

    def rank(version: str) -> tuple[bool, bool, bool, str]:
        return (
            group_of(version) == obj.group,
            "alpha" not in version,
            "beta" not in version,
            version,
        )

    return max(served, key=rank, default=None)
