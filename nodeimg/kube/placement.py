"""Which kind nodes a pod can run on, going by its operating system and architecture."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import Json

# Those that kind's node images are published for.
ARCHITECTURES = frozenset({"amd64", "arm64"})

_REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
_HOST_PROCESS = ("securityContext", "windowsOptions", "hostProcess")


def architectures_for(pod: Json, runtime_classes: Mapping[str, Json]) -> frozenset[str]:
    """Empty if no kind node can run it. Other labels count as met: a kind config can add them."""
    secured = (pod, *(container for _, container in items_at(pod, "containers")))
    if dig(pod, "os", "name") == "windows" or any(dig(s, *_HOST_PROCESS) is True for s in secured):
        return frozenset()
    runtime = runtime_classes.get(str(pod.get("runtimeClassName")))
    selectors = pod.get("nodeSelector"), dig(runtime, "scheduling", "nodeSelector")
    wanted = [
        {"key": key, "operator": "In", "values": [value]}
        for selector in selectors
        if isinstance(selector, dict)
        for key, value in selector.items()
    ]
    terms = [
        [requirement for _, requirement in items_at(term, "matchExpressions")]
        for _, term in items_at(pod, *_REQUIRED, "nodeSelectorTerms")
    ]
    if not wanted and not terms:
        return ARCHITECTURES
    return frozenset(
        architecture
        for architecture in ARCHITECTURES
        if any(all(_is_met(r, architecture) for r in wanted + term) for term in terms or [[]])
    )


def _is_met(requirement: Json, architecture: str) -> bool:
    labels = {
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        "node.kubernetes.io/windows-build": None,
    }
    key = str(requirement.get("key")).removeprefix("beta.")
    values: Any = requirement.get("values") or []
    if key not in labels or not isinstance(values, list) or "${" in str(values):
        return True
    label = labels[key]
    verdicts = {
        "In": label is not None and label in values,
        "NotIn": label not in values,
        "Exists": label is not None,
        "DoesNotExist": label is None,
    }
    return verdicts.get(str(requirement.get("operator")), True)
