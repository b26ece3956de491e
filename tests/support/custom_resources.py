"""Small CRDs, and objects of their kinds."""


def crd(group, kind, conditions=None, printed=False, **names):
    """`conditions` describes status.conditions in the schema. `printed` adds a Ready column."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    listed = {"type": "array", "description": conditions, "items": anything}
    status = {**anything, "properties": {"conditions": listed}} if conditions else anything
    column = {
        "name": "Ready",
        "type": "string",
        "jsonPath": '.status.conditions[?(@.type=="Ready")].status',
    }
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {**anything, "properties": {"status": status}}},
        "additionalPrinterColumns": [column] if printed else [],
    }
    names = {"kind": kind, "plural": f"{kind.lower()}s", **names}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{names['plural']}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def custom(group, kind, name, **metadata):
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name, **metadata}}
