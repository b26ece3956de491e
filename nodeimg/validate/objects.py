"""One object against the schema of its kind."""

from __future__ import annotations

from collections.abc import Iterator

import orjson

from nodeimg.kube.api import Api, Kind
from nodeimg.kube.custom import schemas_along, with_defaults
from nodeimg.kube.fields import FieldPath, Finding, dig
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.support import limits
from nodeimg.support.errors import Problem
from nodeimg.validate.rules.metadata import check_metadata
from nodeimg.validate.schema import PRESERVES, Checker
from nodeimg.validate.unknown_kinds import explain_unserved

_CHECKS_STATEFUL_PODS = 34
# Marks the parts of a CRD that the server decodes without a schema.
_LOOSE = "x-loosely-read"
# A kind cluster starts with these, so a manifest may hold only the fields that it changes.
_ALREADY_THERE = {
    "ClusterRoleBinding kindnet",
    "DaemonSet kube-system/kindnet",
    "DaemonSet kube-system/kube-proxy",
    "Deployment kube-system/coredns",
    "Deployment local-path-storage/local-path-provisioner",
    "Service default/kubernetes",
    "Service kube-system/kube-dns",
    "StorageClass standard",
}


def check_object(obj: ManifestObject, api: Api) -> Iterator[Problem]:
    if len(orjson.dumps(obj.body)) > limits.MAX_OBJECT_BYTES:
        remedy = "Split it, or put the data in an image or under `files`."
        yield obj.problem(Finding((), "is larger than the 3 MiB that the API server takes", remedy))
    kind = api.kind_of(obj)
    if kind is None or not kind.served:
        yield explain_unserved(obj, api)
    findings: list[Finding] = []
    Checker(findings).check(obj.body["metadata"], api.metadata, ("metadata",))
    findings += check_metadata(obj, custom=bool(kind and kind.custom))
    if kind and kind.schema:
        findings += _check_content(obj, kind)
    for finding in _without_echoes(findings):
        yield obj.problem(finding, "warning" if _may_pass(finding, obj, kind, api) else "error")


def _check_content(obj: ManifestObject, kind: Kind) -> list[Finding]:
    findings: list[Finding] = []
    body = with_defaults(obj.body, kind.schema) if kind.custom else obj.body
    known = {**(kind.schema.get("properties") or {}), "apiVersion": {}, "kind": {}, "metadata": {}}
    if kind.has_status and "status" in known:
        # The server decodes a status, and then discards it.
        if (status := body.get("status")) is not None:
            Checker(findings, kind.custom, values=False).check(status, known["status"], ("status",))
        known["status"] = {}
    whole = str(obj) not in _ALREADY_THERE
    Checker(findings, kind.custom, values=whole).check(
        body, {**kind.schema, "properties": known}, ()
    )
    return findings


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """A misspelled field is not also reported as missing."""
    meant = {(f.path[:-1], f.remedy) for f in findings if f.cause == "field"}
    return [
        finding
        for finding in dict.fromkeys(findings)
        if finding.message != "is required"
        or (finding.path[:-1], f"Did you mean {finding.path[-1]}?") not in meant
    ]


def _may_pass(finding: Finding, obj: ManifestObject, kind: Kind | None, api: Api) -> bool:
    """Whether the server may take the object in spite of this fault."""
    path = finding.path
    if finding.cause in ("field", "choice") and api.minor != api.schema_minor:
        return not (kind and kind.custom)
    if kind is None or path[0] == "metadata":
        return False
    if finding.cause == "field":
        return _is_dropped_silently(kind, path[:-1])
    if finding.cause == "repeat":
        return any(dig(schema, _LOOSE) for schema in schemas_along(kind.schema, path))
    if finding.cause == "shape":
        # Decoding takes any number for a custom resource, and its status gets no closer look.
        is_number = type(dig(obj.body, *path)) is float and "number" in finding.message
        return kind.custom and kind.has_status and path[0] == "status" and is_number
    # Older servers take a StatefulSet whose pods they then refuse.
    in_pod = path[:3] == ("spec", "template", "spec") or path[:2] == (
        "spec",
        "volumeClaimTemplates",
    )
    return obj.kind == "StatefulSet" and in_pod and api.minor < _CHECKS_STATEFUL_PODS


def _is_dropped_silently(kind: Kind, parent: FieldPath) -> bool:
    """Apply refuses an unknown field only in a mapping that has fields, below no open one."""
    *above, own = schemas_along(kind.schema, parent)
    is_open = any(dig(s, PRESERVES) or dig(s, _LOOSE) for s in (*above, own))
    return is_open or not dig(own, "properties")
