"""Rules for networking, storage, configuration, RBAC and admission."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding, dig, items_at
from nodeimg.validate.rules import common as r


def _service_ports(spec: Any, path: FieldPath) -> Iterator[Finding]:
    headless = "None" in (spec.get("clusterIP"), dig(spec, "clusterIPs", 0))
    if not headless and spec.get("type") != "ExternalName":
        yield from r.required("ports")(spec, path)
    ports = items_at(spec, "ports")
    for index, port in ports:
        if len(ports) > 1:
            yield from r.required("name")(port, (*path, "ports", index))
        if spec.get("type") in (None, "", "ClusterIP") and port.get("nodePort"):
            at = (*path, "ports", index, "nodePort")
            yield Finding(at, "must not be set when type is ClusterIP", "Set type to NodePort.")


def _tls_keys(secret: Any, path: FieldPath) -> Iterator[Finding]:
    for key in ("tls.crt", "tls.key"):
        parts = [secret.get("data"), secret.get("stringData")]
        if not any(isinstance(part, dict) and key in part for part in parts):
            yield Finding((*path, "data", key), "is required in a Secret of this type")


def _subjects_have_namespaces(binding: Any, path: FieldPath) -> Iterator[Finding]:
    rule = r.when("kind", ("ServiceAccount",), r.required("namespace"))
    for index, subject in items_at(binding, "subjects"):
        yield from rule(subject, (*path, "subjects", index))


def _api_service_name(service: Any, path: FieldPath) -> Iterator[Finding]:
    name = f"{dig(service, 'spec', 'version')}.{dig(service, 'spec', 'group') or ''}"
    if dig(service, "spec", "version") and dig(service, "metadata", "name") != name:
        yield Finding((*path, "metadata", "name"), "must be spec.version, a dot and spec.group")


_DATA_KEYS = [r.entries(r.data_key)]
_ACCESS_MODE = r.among("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
_POD_SECURITY = [
    r.field(f"pod-security.kubernetes.io/{mode}", r.among("privileged", "baseline", "restricted"))
    for mode in ("enforce", "audit", "warn")
]
_WEBHOOK = [
    r.required("name", "clientConfig", "sideEffects", "admissionReviewVersions"),
    r.field("sideEffects", r.among("None", "NoneOnDryRun")),
    r.field("failurePolicy", r.among("Fail", "Ignore")),
]
_MATCH_RULE = [r.required("apiGroups", "apiVersions", "operations", "resources")]

RULES: r.Table = {
    "core.v1.Namespace": [r.inside("metadata.labels", *_POD_SECURITY)],
    "core.v1.ConfigMap data": _DATA_KEYS,
    "core.v1.ConfigMap binaryData": _DATA_KEYS,
    "core.v1.Secret": [r.when("type", ("kubernetes.io/tls",), _tls_keys)],
    "core.v1.Secret data": _DATA_KEYS,
    "core.v1.Secret stringData": _DATA_KEYS,
    "core.v1.Service": [r.required("spec")],
    "core.v1.ServiceSpec": [
        _service_ports,
        r.when("type", ("ExternalName",), r.required("externalName")),
    ],
    "core.v1.ServiceSpec type": [r.among("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")],
    "core.v1.ServiceSpec selector": [r.labels],
    "core.v1.ServicePort": [r.required("port")],
    "core.v1.ServicePort name": [r.dns_label],
    "core.v1.ServicePort port": [r.port],
    "core.v1.ServicePort protocol": [r.protocol],
    "core.v1.ServicePort targetPort": [r.between(0, 65535), r.port_name],
    "core.v1.PersistentVolume": [r.required("spec")],
    "core.v1.PersistentVolumeSpec": [r.required("accessModes", "capacity")],
    "core.v1.PersistentVolumeSpec accessModes": [_ACCESS_MODE],
    "core.v1.PersistentVolumeClaim": [r.required("spec")],
    "core.v1.PersistentVolumeClaimSpec": [
        r.required("accessModes", "resources"),
        r.inside("resources", r.required("requests"), r.inside("requests", r.required("storage"))),
    ],
    "core.v1.PersistentVolumeClaimSpec accessModes": [_ACCESS_MODE],
    "storage.v1.StorageClass": [r.required("provisioner")],
    "storage.v1.StorageClass reclaimPolicy": [r.among("Delete", "Retain")],
    "storage.v1.StorageClass volumeBindingMode": [r.among("Immediate", "WaitForFirstConsumer")],
    "networking.v1.Ingress": [r.required("spec")],
    "networking.v1.IngressSpec": [r.any_of("rules", "defaultBackend")],
    "networking.v1.HTTPIngressRuleValue": [r.required("paths")],
    "networking.v1.HTTPIngressPath": [
        r.required("pathType", "backend"),
        r.when("pathType", ("Exact", "Prefix"), r.required("path")),
    ],
    "networking.v1.HTTPIngressPath pathType": [
        r.among("Exact", "Prefix", "ImplementationSpecific")
    ],
    "networking.v1.IngressBackend": [r.exactly_one("service", "resource")],
    "networking.v1.IngressServiceBackend": [r.required("name", "port")],
    "networking.v1.ServiceBackendPort": [r.any_of("number", "name")],
    "networking.v1.IngressClass": [r.required("spec")],
    "networking.v1.IngressClassSpec": [r.required("controller")],
    "networking.v1.NetworkPolicySpec policyTypes": [r.among("Ingress", "Egress")],
    "networking.v1.NetworkPolicyPeer": [r.any_of("podSelector", "namespaceSelector", "ipBlock")],
    "networking.v1.NetworkPolicyPort port": [r.port, r.port_name],
    "networking.v1.NetworkPolicyPort protocol": [r.protocol],
    "networking.v1.IPBlock": [r.required("cidr")],
    "rbac.v1.PolicyRule": [
        r.required("verbs"),
        r.when("nonResourceURLs", (None, []), r.required("apiGroups", "resources")),
    ],
    "rbac.v1.AggregationRule": [r.required("clusterRoleSelectors")],
    "rbac.v1.RoleBinding": [r.required("roleRef")],
    "rbac.v1.ClusterRoleBinding": [
        r.required("roleRef"),
        r.inside("roleRef", r.field("kind", r.among("ClusterRole"))),
        _subjects_have_namespaces,
    ],
    "rbac.v1.RoleRef": [r.required("kind", "name")],
    "rbac.v1.RoleRef apiGroup": [r.among("rbac.authorization.k8s.io")],
    "rbac.v1.RoleRef kind": [r.among("Role", "ClusterRole")],
    "rbac.v1.Subject": [
        r.required("kind", "name"),
        r.when("kind", ("ServiceAccount",), r.field("name", r.subdomain)),
    ],
    "rbac.v1.Subject kind": [r.among("ServiceAccount", "User", "Group")],
    "admissionregistration.v1.MutatingWebhook": _WEBHOOK,
    "admissionregistration.v1.ValidatingWebhook": _WEBHOOK,
    "admissionregistration.v1.WebhookClientConfig": [r.exactly_one("url", "service")],
    "admissionregistration.v1.ServiceReference": [r.required("name", "namespace")],
    "admissionregistration.v1.RuleWithOperations": _MATCH_RULE,
    "admissionregistration.v1.RuleWithOperations operations": [
        r.among("CREATE", "UPDATE", "DELETE", "CONNECT", "*")
    ],
    "admissionregistration.v1.NamedRuleWithOperations": _MATCH_RULE,
    "admissionregistration.v1.MatchCondition": [r.required("name", "expression")],
    "admissionregistration.v1.ValidatingAdmissionPolicy": [r.required("spec")],
    "admissionregistration.v1.ValidatingAdmissionPolicySpec": [
        r.required("matchConstraints"),
        r.inside("matchConstraints", r.required("resourceRules")),
        r.any_of("validations", "auditAnnotations"),
    ],
    "admissionregistration.v1.Validation": [r.required("expression")],
    "admissionregistration.v1.ValidatingAdmissionPolicyBinding": [r.required("spec")],
    "admissionregistration.v1.ValidatingAdmissionPolicyBindingSpec": [
        r.required("policyName", "validationActions")
    ],
    "apiregistration.v1.APIService": [r.required("spec"), _api_service_name],
    "apiregistration.v1.APIServiceSpec": [
        r.required("version", "groupPriorityMinimum", "versionPriority")
    ],
    "apiregistration.v1.ServiceReference": [r.required("name", "namespace")],
}
