"""What the API server demands of built-in kinds beyond their types.

The `required` lists of Kubernetes' OpenAPI definitions are no guide: the server takes objects that
lack some of those fields, and refuses objects that lack others. So each rule is written here, and
tested against a real server.
"""

from __future__ import annotations

from collections.abc import Mapping

from nodeimg.kube.fields import dig
from nodeimg.kube.model import Json
from nodeimg.validate.rules import cluster, crds, pods, workloads
from nodeimg.validate.rules.common import Table
from nodeimg.validate.schema import UNIQUE

RULES: Table = {**pods.RULES, **workloads.RULES, **cluster.RULES, **crds.RULES}

# The lists in which the server refuses a repeat. In the others, such as `env`, it stores one.
UNIQUE_LISTS = {
    "admissionregistration.v1.MutatingWebhook": "matchConditions",
    "admissionregistration.v1.MutatingWebhookConfiguration": "webhooks",
    "admissionregistration.v1.ValidatingAdmissionPolicyBindingSpec": "validationActions",
    "admissionregistration.v1.ValidatingAdmissionPolicySpec": "matchConditions",
    "admissionregistration.v1.ValidatingWebhook": "matchConditions",
    "admissionregistration.v1.ValidatingWebhookConfiguration": "webhooks",
    "batch.v1.PodFailurePolicyOnExitCodesRequirement": "values",
    "core.v1.Container": "volumeDevices volumeMounts",
    "core.v1.PodSpec": "containers initContainers resourceClaims schedulingGates "
    "topologySpreadConstraints volumes",
    "core.v1.ResourceRequirements": "claims",
    "core.v1.ServiceSpec": "ports",
}


def add_rules(definitions: Mapping[str, Json]) -> None:
    for name, rules in RULES.items():
        if schema := schema_named(name, definitions):
            schema["x-checks"] = rules
    for name, fields in UNIQUE_LISTS.items():
        for field in fields.split():
            if schema := dig(definitions, name, "properties", field):
                schema[UNIQUE] = True


def schema_named(name: str, definitions: Mapping[str, Json]) -> Json | None:
    """A definition, or after a space one of its fields; for a list, its items."""
    definition, _, field = name.partition(" ")
    schema: Json | None = definitions.get(definition)
    if field:
        schema = dig(schema, "properties", field)
    return dig(schema, "items") or schema
