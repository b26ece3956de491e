"""The rules for the metadata of an object of any kind."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding
from nodeimg.kube.model import KubeObject
from nodeimg.validate.rules import common as r

_LARGEST_ANNOTATIONS = 256 * 1024

_path_segment = r.text("a name", r"(?!\.\.?$)[^/%]+", 2**20, "Leave out / and %.")
# Kinds of other groups have names of their own form, or take any that fits in a URL.
_GROUPS_WITH_DNS_NAMES = ("", "apps", "batch", "autoscaling", "admissionregistration.k8s.io")
_NAMES = {
    ("", "Event"): _path_segment,
    ("", "Namespace"): r.dns_label,
    ("", "Service"): r.dns_label,
    ("networking.k8s.io", "Ingress"): r.subdomain,
    ("networking.k8s.io", "IngressClass"): r.subdomain,
    ("networking.k8s.io", "NetworkPolicy"): r.subdomain,
    ("scheduling.k8s.io", "PriorityClass"): r.subdomain,
    ("storage.k8s.io", "StorageClass"): r.subdomain,
}


def _annotations(mapping: Any, path: FieldPath) -> Iterator[Finding]:
    for key in mapping:
        yield from r.label_key(key.lower(), (*path, key))
    if sum(len(f"{key}{value}".encode()) for key, value in mapping.items()) > _LARGEST_ANNOTATIONS:
        yield Finding(path, "are larger than 256 KiB in all", "Move the data to a ConfigMap.")


LABELS_AND_ANNOTATIONS = (r.inside("labels", r.labels), r.inside("annotations", _annotations))


def check_metadata(obj: KubeObject, *, custom: bool) -> Iterator[Finding]:
    usual = r.subdomain if custom or obj.group in _GROUPS_WITH_DNS_NAMES else _path_segment
    name = r.field("name", _NAMES.get((obj.group, obj.kind), usual))
    for rule in (name, r.field("namespace", r.dns_label), *LABELS_AND_ANNOTATIONS):
        yield from rule(obj.body["metadata"], ("metadata",))
