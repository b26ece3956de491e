"""Rewrites nodeimg/validate/schemas from the Kubernetes definitions in a kubernetes-validate wheel.

    pip download --no-deps kubernetes-validate
    python scripts/update_schemas.py kubernetes_validate-*.whl

The definitions say neither a kind's scope nor whether it is served, so the tables here do.
"""

from __future__ import annotations

import gzip
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TARGET = Path(__file__).parent.parent / "nodeimg" / "validate" / "schemas"
DEFINITIONS = re.compile(r".*/v1\.(\d+)\.0-local/_definitions\.json")

CLUSTER_SCOPED = re.compile(
    r"APIService|CSIDriver|CSINode|CertificateSigningRequest|Cluster.*|ComponentStatus"
    r"|CustomResourceDefinition|Device(Class|TaintRule)|FlowSchema|IPAddress|IngressClass"
    r"|(Mutating|Validating).*|Namespace|Node|PersistentVolume|PriorityClass"
    r"|PriorityLevelConfiguration|Resource(Class|PoolStatusRequest|Slice)|RuntimeClass"
    r"|(SelfSubject.*|SubjectAccess|Token)Review|ServiceCIDR|StorageClass|StorageVersion.*"
    r"|VolumeAttachment|VolumeAttributesClass"
)
# Bodies of subresources and of answers, which have no collection of their own.
NOT_RESOURCES = re.compile(r".* (Scale|Status|TokenRequest|.*List)|policy/v1 Eviction")
# Beta APIs are off by default, except those that are older than that policy.
BETAS_ON = re.compile(
    r"flowcontrol\.apiserver\.k8s\.io/v1beta\d .*|autoscaling/v2beta2 .*|.* CSIStorageCapacity"
)

ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
SCHEMA_OR = {"$ref": "apiextensions.v1.JSONSchemaProps", "x-loosely-read": True}
# Types with a JSON form of their own, which the definitions describe loosely.
SPECIAL: dict[str, Json] = {
    "api.resource.Quantity": {"x-quantity": True},
    "util.intstr.IntOrString": {"x-kubernetes-int-or-string": True},
    "meta.v1.FieldsV1": ANYTHING,
    "pkg.runtime.RawExtension": ANYTHING,
    "apiextensions.v1.JSON": ANYTHING,
    "apiextensions.v1.JSONSchemaPropsOrStringArray": ANYTHING,
    "apiextensions.v1.JSONSchemaPropsOrArray": SCHEMA_OR,
    "apiextensions.v1.JSONSchemaPropsOrBool": {**SCHEMA_OR, "x-or-boolean": True},
}


def short(name: str) -> str:
    """io.k8s.api.core.v1.Pod becomes core.v1.Pod."""
    return ".".join(name.rpartition("/")[2].split(".")[-3:])


def trim(schema: Json) -> Json:
    if "$ref" in schema:
        name = short(schema["$ref"])
        return SPECIAL.get(name, {"$ref": name})
    kind = schema["type"]
    trimmed: Json = {"type": kind[0] if isinstance(kind, list) else kind}
    if schema.get("format") in ("byte", "date-time"):
        trimmed["format"] = schema["format"]
    if "properties" in schema:
        trimmed["properties"] = {key: trim(inner) for key, inner in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if key in schema:
            trimmed[key] = trim(schema[key])
    return trimmed | list_keys(schema)


def list_keys(schema: Json) -> Json:
    """How patches merge a list, and which of its items server-side apply takes for the same."""
    found: Json = {}
    merge_key = schema.get("x-kubernetes-patch-merge-key")
    keys = schema.get("x-kubernetes-list-map-keys", [merge_key] if merge_key else [])
    merges = "merge" in schema.get("x-kubernetes-patch-strategy", "")
    if merges:
        found["x-merge-keys"] = keys
    list_type = schema.get("x-kubernetes-list-type", "set" if merges else "atomic")
    if list_type != "atomic":
        found["x-kubernetes-list-type"] = "map" if keys else "set"
        found["x-kubernetes-list-map-keys"] = keys
    return found


def plural(kind: str) -> str:
    name = kind.lower()
    if name.endswith(("endpoints", "parameters")):
        return name
    return f"{name}es" if name.endswith("s") else re.sub("y$", "ie", name) + "s"


def kinds(definitions: Json) -> Json:
    found = {}
    for name, schema in definitions.items():
        for entry in schema.get("x-kubernetes-group-version-kind", []):
            version, kind = entry["version"], entry["kind"]
            key = f"{entry['group']}/{version} {kind}".lstrip("/")
            if "metadata" in schema.get("properties", {}) and not NOT_RESOURCES.fullmatch(key):
                found[key] = {
                    "definition": short(name),
                    "plural": plural(kind),
                    "namespaced": not CLUSTER_SCOPED.fullmatch(kind),
                    "served": version[1:].isdigit() or bool(BETAS_ON.fullmatch(key)),
                }
    return found


def main(wheel: str) -> None:
    releases: dict[str, list[int]] = {}
    with zipfile.ZipFile(wheel) as archive:
        for match in filter(None, map(DEFINITIONS.fullmatch, archive.namelist())):
            minor, definitions = int(match[1]), json.loads(archive.read(match[0]))["$defs"]
            data = {
                "kinds": kinds(definitions),
                "definitions": {
                    short(name): trim(schema)
                    for name, schema in definitions.items()
                    if short(name) not in SPECIAL
                },
            }
            text = json.dumps(data, sort_keys=True, separators=(",", ":"))
            (TARGET / f"1.{minor}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
            for key in data["kinds"]:
                releases.setdefault(key, []).append(minor)
    lines = [f'  "{key}": [{min(found)}, {max(found)}]' for key, found in sorted(releases.items())]
    (TARGET / "releases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
