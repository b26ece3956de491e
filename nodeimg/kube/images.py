"""The images that objects name, and the pull policies that would defeat preloading them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from nodeimg.kube import candidates
from nodeimg.kube.api import Kind
from nodeimg.kube.custom import schemas_along
from nodeimg.kube.fields import FieldPath, dig, walk
from nodeimg.kube.model import Json, KubeObject
from nodeimg.support.errors import NodeimgError
from nodeimg.support.reference import Reference

_CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")
# Istio's injector replaces this name.
_INJECTED = "auto"
# A policy's images are patterns to match or to forbid, not something that it runs.
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh")
_WITHOUT_PODS = ("CustomResourceDefinition", "Secret", "ConfigMap")
_PARTS = {"registry", "repository", "tag", "version"}


@dataclass(frozen=True)
class Mention:
    """`holder[key]` is an image, and `holder[policy]` says when it is pulled.

    `pod` is the pod spec that it is part of, or None for a field of a custom resource.
    """

    holder: Json = field(repr=False)
    path: FieldPath
    pod: Json | None = field(repr=False)
    key: str = "image"
    policy: str = "imagePullPolicy"

    @property
    def image(self) -> str:
        return str(self.holder[self.key])

    @property
    def in_pod(self) -> bool:
        return self.pod is not None

    @property
    def is_volume(self) -> bool:
        return self.key == "reference"


@lru_cache(maxsize=4096)
def reference_of(image: str) -> Reference | None:
    try:
        return Reference.parse(image)
    except NodeimgError:
        return None


def scan(obj: KubeObject) -> tuple[list[Mention], list[str]]:
    """The images that the object runs, and those that it may: its candidates."""
    mentions: list[Mention] = []
    maybe: list[str] = []
    if obj.kind == "ConfigMap":
        maybe += candidates.in_config_map(obj.body)
    for path, holder in _mappings(obj):
        if len(path) > 1 and path[-2] in _CONTAINER_LISTS:
            maybe += candidates.in_container(holder)
            mentions.append(Mention(holder, path, dig(obj.body, *path[:-2])))
        elif path[-3:-2] == ("volumes",) and path[-1] == "image":
            mentions.append(
                Mention(holder, path, dig(obj.body, *path[:-3]), "reference", "pullPolicy")
            )
        elif "." in obj.group and not obj.group.endswith("admissionregistration.k8s.io"):
            maybe += _custom_candidates(holder)
            if not _is_part(holder):
                mentions.append(Mention(holder, path, None))
    named = [m for m in mentions if isinstance(m.holder.get(m.key), str) and m.image != _INJECTED]
    return named, [image for image in maybe if reference_of(image)]


def _mappings(obj: KubeObject) -> Iterator[tuple[FieldPath, Json]]:
    if obj.kind in _WITHOUT_PODS or obj.group.endswith(_POLICY_GROUPS):
        return
    content = {key: value for key, value in obj.body.items() if key not in ("metadata", "status")}
    for path, value in walk(content):
        if isinstance(value, dict) and not {"labels", "annotations", "matchLabels"} & {*path[-1:]}:
            yield path, value


def _is_part(holder: Json) -> bool:
    """Whether an operator puts the reference together from `image` and the fields beside it."""
    image = holder.get("image")
    return isinstance(image, str) and ":" not in image and any(map(holder.get, _PARTS))


def _custom_candidates(holder: Json) -> Iterator[str]:
    yield from candidates.in_parts(holder if _is_part(holder) else holder.get("image"))
    for key, value in holder.items():
        if key != "image" and "image" in key.lower():
            yield from candidates.in_text(value, key)


def stop_pulling(mention: Mention, kind: Kind | None) -> bool:
    """Turns a pull policy of Always, written or implied, into IfNotPresent. True if it did."""
    policy, reference = mention.holder.get(mention.policy), reference_of(mention.image)
    implied = not policy and reference is not None and reference.tag == "latest"
    if policy == "Always" or (implied and _takes_policy(mention, kind)):
        mention.holder[mention.policy] = "IfNotPresent"
        return True
    return False


def _takes_policy(mention: Mention, kind: Kind | None) -> bool:
    *_, schema = schemas_along(kind.schema if kind else None, mention.path)
    fields = dig(schema, "properties")
    return mention.policy in fields if isinstance(fields, dict) else mention.in_pod
