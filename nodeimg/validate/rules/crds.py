"""Rules for a CustomResourceDefinition, and for the schemas in it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nodeimg.kube.fields import FieldPath, Finding, dig, items_at
from nodeimg.kube.patterns import go_pattern
from nodeimg.validate.constraints import missing
from nodeimg.validate.rules import common as r

_APPROVAL = ("metadata", "annotations", "api-approved.kubernetes.io")
_UNTYPED = ("x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields")
_TYPES = ("array", "boolean", "integer", "number", "object", "string")


def _name(crd: Any, path: FieldPath) -> Iterator[Finding]:
    plural, group = dig(crd, "spec", "names", "plural"), dig(crd, "spec", "group")
    if plural and group and dig(crd, "metadata", "name") != f"{plural}.{group}":
        remedy = "It is spec.names.plural, a dot and spec.group."
        yield Finding((*path, "metadata", "name"), f"must be {plural}.{group}", remedy)
    if f".{group}".endswith((".k8s.io", ".kubernetes.io")) and not dig(crd, *_APPROVAL):
        remedy = 'Use a group of your own, or set it to "unapproved".'
        yield Finding((*path, *_APPROVAL), "is required in a group of Kubernetes' own", remedy)


def _one_stored_version(spec: Any, path: FieldPath) -> Iterator[Finding]:
    stored = [version.get("storage") is True for _, version in items_at(spec, "versions")]
    if stored and sum(stored) != 1:
        yield Finding((*path, "versions"), "must have `storage: true` on exactly one version")


def _structural(schema: Any, path: FieldPath) -> Iterator[Finding]:
    """Every field has a type, and every list says what its items are."""
    schema = schema if isinstance(schema, dict) else {}
    kind = schema.get("type")
    if not kind and not any(map(schema.get, _UNTYPED)):
        yield missing((*path, "type"))
    if isinstance(fields := schema.get("properties"), dict):
        for name, inner in fields.items():
            yield from _structural(inner, (*path, "properties", name))
    if kind == "array" and schema.get("items") is None:
        yield missing((*path, "items"))
    for key in ("items", "additionalProperties") if kind in ("array", "object") else ():
        if isinstance(schema.get(key), dict):
            yield from _structural(schema[key], (*path, key))
    if kind == "array":
        yield from _list_keys(schema, path)


def _list_keys(schema: Any, path: FieldPath) -> Iterator[Finding]:
    at, keys = (*path, "x-kubernetes-list-map-keys"), schema.get("x-kubernetes-list-map-keys")
    if (schema.get("x-kubernetes-list-type") == "map") != r.is_set(keys):
        yield Finding(at, "goes with `x-kubernetes-list-type: map`: give both or neither")
    demanded = dig(schema, "items", "required")
    for key in map(str, keys) if isinstance(keys, list) else ():
        field = dig(schema, "items", "properties", key)
        is_required = isinstance(demanded, list) and key in demanded
        if field is None or not (is_required or dig(field, "default") is not None):
            yield Finding(at, "must name fields of the items that are required or have a default")


def _pattern(pattern: Any, path: FieldPath) -> Iterator[Finding]:
    if go_pattern(pattern) is None:
        yield Finding(path, "is not an RE2 pattern", "RE2 has no lookaround and no backreference.")


RULES: r.Table = {
    "apiextensions.v1.CustomResourceDefinition": [r.required("spec"), _name],
    "apiextensions.v1.CustomResourceDefinitionSpec": [
        r.required("group", "names", "scope", "versions"),
        _one_stored_version,
    ],
    "apiextensions.v1.CustomResourceDefinitionSpec scope": [r.among("Namespaced", "Cluster")],
    "apiextensions.v1.CustomResourceDefinitionNames": [r.required("kind", "plural")],
    "apiextensions.v1.CustomResourceDefinitionNames plural": [r.dns_label],
    "apiextensions.v1.CustomResourceDefinitionVersion": [r.required("name", "schema")],
    "apiextensions.v1.CustomResourceDefinitionVersion name": [r.dns_label],
    "apiextensions.v1.CustomResourceValidation": [
        r.required("openAPIV3Schema"),
        r.inside("openAPIV3Schema", _structural),
    ],
    "apiextensions.v1.JSONSchemaProps type": [r.among(*_TYPES)],
    "apiextensions.v1.JSONSchemaProps pattern": [_pattern],
    "apiextensions.v1.ValidationRule": [r.required("rule")],
    "apiextensions.v1.CustomResourceColumnDefinition": [r.required("name", "type", "jsonPath")],
    "apiextensions.v1.CustomResourceColumnDefinition type": [
        r.among("boolean", "date", "integer", "number", "string")
    ],
    "apiextensions.v1.CustomResourceSubresourceScale": [
        r.required("specReplicasPath", "statusReplicasPath")
    ],
    "apiextensions.v1.CustomResourceConversion": [
        r.required("strategy"),
        r.when("strategy", ("Webhook",), r.required("webhook")),
    ],
    "apiextensions.v1.WebhookConversion": [r.required("clientConfig", "conversionReviewVersions")],
    "apiextensions.v1.WebhookClientConfig": [r.exactly_one("url", "service")],
    "apiextensions.v1.ServiceReference": [r.required("name", "namespace")],
}
