"""One object: the form in which kubectl or Helm would send it, and the schema of its kind."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import orjson

from nodeimg.config.model import AddonSpec
from nodeimg.kube.api import (
    Api,
    Kind,
    holds_null,
    schemas_along,
    with_defaults,
    without_ignored_nulls,
    without_nulls,
)
from nodeimg.kube.fields import FieldPath, Finding, dig, without
from nodeimg.kube.manifest_object import ManifestObject, Severity
from nodeimg.support import limits
from nodeimg.support.errors import Problem
from nodeimg.support.placeholders import PLACEHOLDER
from nodeimg.validate.rules.metadata import check_metadata
from nodeimg.validate.schema import PRESERVES, Checker
from nodeimg.validate.unknown_kinds import explain_unknown_kind

# `kubectl get` prints these. They belong to the object in that cluster, and no other takes them.
_OF_ANOTHER_CLUSTER = ("uid", "resourceVersion", "managedFields")
# The first release that checks a StatefulSet's pod template.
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


def settle(obj: ManifestObject, spec: AddonSpec, api: Api) -> ManifestObject:
    """The object with its resource, a namespace just if its kind has them, and fewer nulls."""
    kind = api.kind_of(obj)
    metadata = {k: v for k, v in obj.body["metadata"].items() if k not in _OF_ANOTHER_CLUSTER}
    if kind and not kind.resource.namespaced:
        metadata.pop("namespace", None)
    elif not obj.namespace and (kind or spec.namespace):
        metadata["namespace"] = spec.namespace or "default"
    resource = kind.resource if kind else None
    obj = replace(obj, body={**obj.body, "metadata": metadata}, resource=resource)
    if obj.from_chart:
        schema, custom = (kind.schema, kind.custom) if kind else (None, True)
        return replace(obj, body=without_ignored_nulls(obj.body, schema, custom=custom))
    # In an object that is there, `kubectl apply` takes a null as the order to remove the field.
    return obj if str(obj) in _ALREADY_THERE else replace(obj, body=without_nulls(obj.body))


def check_object(
    obj: ManifestObject, api: Api, *, exists: bool = False
) -> tuple[ManifestObject, list[Problem]]:
    """Gives the object as it is to be sent. One that `exists` may hold only what it changes."""
    problems = []
    if len(orjson.dumps(obj.body)) > limits.MAX_OBJECT_BYTES:
        remedy = "Split it, or put the data in an image or under `files`."
        message = "is larger than the 3 MiB that the API server takes"
        problems.append(obj.problem(Finding((), message, remedy)))
    kind = api.kind_of(obj)
    if kind is None or not kind.served:
        problems.append(explain_unknown_kind(obj, api))
    findings: list[Finding] = []
    Checker(findings).check(obj.body["metadata"], api.metadata, ("metadata",))
    findings += check_metadata(obj, custom=bool(kind and kind.custom))
    if kind and kind.schema:
        findings += _check_content(obj, kind, whole=not exists and str(obj) not in _ALREADY_THERE)
    findings = _without_echoes(findings, obj)
    for finding in findings:
        severity: Severity = "warning" if _may_pass(finding, obj, kind, api) else "error"
        problems.append(obj.problem(_blaming_variable(finding, obj), severity))
    return _to_be_sent(obj, findings, api), problems


def _to_be_sent(obj: ManifestObject, findings: list[Finding], api: Api) -> ManifestObject:
    """Server-side apply refuses more than the plain create of kubectl and Helm does."""
    body, kind = obj.body, api.kind_of(obj)
    needs_create = any(finding.cause == "key" for finding in findings)
    if obj.from_chart:
        strays = [finding.path for finding in findings if finding.cause == "field"]
        if kind is None or (strays and api.minor != api.schema_minor):
            needs_create = True  # Only the server knows which fields are stray.
        else:
            # A finding may also be about a default that the CRD adds.
            written = (path for path in strays if path[-1] in (dig(obj.body, *path[:-1]) or ()))
            body = reduce(without, written, body)
            needs_create |= kind.custom and holds_null(body)
    elif str(obj) in _ALREADY_THERE:
        needs_create |= without_nulls(body) != body
    if any(f.cause == "shape" and _is_in_discarded_status(f, kind) for f in findings):
        body = without(body, ("status",)) if "status" in body else body
    return replace(obj, body=body, needs_create=needs_create)


def _check_content(obj: ManifestObject, kind: Kind, *, whole: bool) -> list[Finding]:
    findings: list[Finding] = []
    body = with_defaults(obj.body, kind.schema) if kind.custom else obj.body
    known = {**(kind.schema.get("properties") or {}), "apiVersion": {}, "kind": {}, "metadata": {}}
    if kind.has_status and "status" in known:
        # The server decodes a status, and then discards it.
        if (status := body.get("status")) is not None:
            Checker(findings, kind.custom, values=False).check(status, known["status"], ("status",))
        known["status"] = {}
    Checker(findings, kind.custom, values=whole).check(
        body, {**kind.schema, "properties": known}, ()
    )
    return findings


def _without_echoes(findings: list[Finding], obj: ManifestObject) -> list[Finding]:
    """Reports a misspelled field, or a list item's missing key, only once."""
    meant = {(f.path[:-1], f.remedy) for f in findings if f.cause == "field"}
    faulty = {f.path[:end] for f in findings if f.cause in ("rule", "shape") for end in (-1, None)}

    def is_echo(finding: Finding) -> bool:
        if finding.cause == "key":
            return finding.path in faulty
        # In a chart the misspelled field is only a warning, so the missing one is the error.
        is_missing = finding.message == "is required" and not obj.from_chart
        return is_missing and (finding.path[:-1], f"Did you mean {finding.path[-1]}?") in meant

    return [finding for finding in dict.fromkeys(findings) if not is_echo(finding)]


def _blaming_variable(finding: Finding, obj: ManifestObject) -> Finding:
    """Quotes in the manifest do not change the type of a variable that is a whole value."""
    written = dig(obj.written, *finding.path) if finding.cause == "shape" else None
    whole = PLACEHOLDER.fullmatch(written) if isinstance(written, str) else None
    if whole is None or whole["scope"] != "vars" or whole["escape"] or obj.from_chart:
        return finding
    how = "with" if finding.message.startswith("must be a string") else "without"
    remedy = f"{written} keeps the type of its value, so write that {how} quotes under `vars`."
    return replace(finding, remedy=remedy) if "quot" in str(finding.remedy).lower() else finding


def _may_pass(finding: Finding, obj: ManifestObject, kind: Kind | None, api: Api) -> bool:
    """Whether the server may take the object in spite of this fault."""
    path = finding.path
    if finding.cause == "key" or (finding.cause == "field" and obj.from_chart):
        return True
    if finding.cause in ("field", "choice") and api.minor != api.schema_minor:
        return not (kind and kind.custom)
    if kind is None or path[0] == "metadata":
        return False
    if finding.cause == "field":
        return _is_dropped_silently(kind, path[:-1])
    if finding.cause == "shape":
        return _is_in_discarded_status(finding, kind)
    # Older servers take a StatefulSet whose pods they then refuse.
    in_pod = path[:3] == ("spec", "template", "spec") or path[:2] == (
        "spec",
        "volumeClaimTemplates",
    )
    return obj.kind == "StatefulSet" and in_pod and api.minor < _CHECKS_STATEFUL_PODS


def _is_in_discarded_status(finding: Finding, kind: Kind | None) -> bool:
    """A create takes any type of value in a custom resource's status subresource."""
    return bool(kind and kind.custom and kind.has_status and finding.path[:1] == ("status",))


def _is_dropped_silently(kind: Kind, parent: FieldPath) -> bool:
    """Apply refuses an unknown field only in a mapping that has fields, below no open one."""
    *above, own = schemas_along(kind.schema, parent)
    is_open = any(dig(s, PRESERVES) or dig(s, _LOOSE) for s in (*above, own))
    return is_open or not dig(own, "properties")
