"""The images that objects name, and the pull policies that would defeat preloading them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nodeimg.kube.api import Kind, schemas_along
from nodeimg.kube.candidates import InParts, Text, parts_in, parts_in_texts, texts_of
from nodeimg.kube.fields import FieldPath, dig, walk
from nodeimg.kube.model import Json, KubeObject
from nodeimg.support.reference import reference_of

# A webhook, such as Istio's, replaces this name.
INJECTED = "auto"

_CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")
# A policy's images are patterns to match or to forbid, not something that it runs.
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh", "admissionregistration.k8s.io")
_WITHOUT_PODS = ("CustomResourceDefinition", "Secret", "ConfigMap")
_NOT_SETTINGS = ("labels", "annotations", "matchLabels")

# This many settings objects of one kind are a menu, of which a cluster uses few.
_SEVERAL = 3
_OFFERING_KIND = re.compile(
    r"(Runtime|Catalog|Version|Template|Class|Profile|Preset|Flavou?r|Task|Strategy|Definition"
    r"|Composition|StorageContainer)$"
)
# Kinds that watch or judge an image.
_WATCHING_KIND = re.compile(r"(Repository|Watch|Watcher|Scan|ImagePolicy|Mirror|Signature)$")
# Fields below which images are listed to pick from, or are yet to be built.
_NOT_RUN_BELOW = re.compile(
    r"(images|versions|runtimes|catalog|choices|flavou?rs|variants|profiles|presets|releases"
    r"|(available|supported|allowed)[A-Z]\w*|outputs?|destinations?|push)$"
)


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
    def is_volume(self) -> bool:
        return self.key == "reference"


@dataclass
class Scan:
    """The places where one object names images, or may."""

    mentions: list[Mention] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    in_parts: list[InParts] = field(default_factory=list)


def split_image(image: str) -> tuple[str, str]:
    """The name as written, and the rest: `:tag`, `@digest`, both or nothing."""
    folders, slash, last = image.partition("@")[0].rpartition("/")
    name = folders + slash + last.partition(":")[0]
    return name, image[len(name) :]


def is_custom(obj: KubeObject) -> bool:
    return "." in obj.group and obj.kind not in _WITHOUT_PODS


def scan(obj: KubeObject) -> Scan:
    found = Scan()
    if obj.kind == "ConfigMap" and isinstance(data := obj.body.get("data"), dict):
        _add_texts(found, [Text(data, key, key) for key in data if isinstance(data[key], str)])
    if obj.kind in _WITHOUT_PODS or obj.group.endswith(_POLICY_GROUPS):
        return found
    content = {key: value for key, value in obj.body.items() if key not in ("metadata", "status")}
    custom = is_custom(obj)
    for path, holder in _mappings(content):
        if len(path) > 1 and path[-2] in _CONTAINER_LISTS:
            mention = Mention(holder, path, dig(content, *path[:-2]))
            _add_texts(found, list(texts_of(holder)))
        elif path[-3:-2] == ("volumes",) and path[-1] == "image":
            mention = Mention(holder, path, dig(content, *path[:-3]), "reference", "pullPolicy")
        elif custom:
            mention = Mention(holder, path, None)
            _add_texts(found, [*texts_of(holder), *_custom_texts(holder)])
        else:
            continue
        if isinstance(holder.get(mention.key), str):
            found.mentions.append(mention)
    if custom:
        pieces = list(parts_in(content))
        found.in_parts += pieces
        split = {id(parts.holder) for parts in pieces}
        found.mentions = [
            m for m in found.mentions if m.pod or id(m.holder) not in split or _is_tagged(m.image)
        ]
    return found


def _add_texts(found: Scan, texts: list[Text]) -> None:
    found.texts += texts
    found.in_parts += parts_in_texts(texts)


def _mappings(content: Json) -> Iterator[tuple[FieldPath, Json]]:
    for path, value in walk(content):
        if isinstance(value, dict) and not (path and path[-1] in _NOT_SETTINGS):
            yield path, value


def _custom_texts(holder: Json) -> Iterator[Text]:
    """Fields such as `initImage`, and settings in a string, such as a chart's values."""
    for key, value in holder.items():
        if isinstance(value, str) and key not in ("image", "value"):
            is_document = "\n" in value or value.startswith("{")
            if "image" in key.lower() or (is_document and "mage" in value):
                yield Text(holder, key, key)


def _is_tagged(image: str) -> bool:
    return bool(split_image(image)[1])


def is_runnable(mention: Mention, obj: KubeObject, kind: Kind | None) -> bool:
    """Whether this is the image of a container, and not a disk, a choice or a thing to watch."""
    if not is_custom(obj):
        return True
    fields = (step for step in mention.path if isinstance(step, str))
    if _WATCHING_KIND.search(obj.kind) or any(map(_NOT_RUN_BELOW.match, fields)):
        return False
    has_policy = mention.policy in mention.holder or _takes_policy(mention, kind)
    return mention.pod is not None or has_policy or _is_tagged(mention.image)


def only_offers(obj: KubeObject, of_its_kind: int) -> bool:
    """Whether the object starts nothing until another one asks for it by name."""
    is_preset = obj.kind.endswith("Config") or (obj.resource and not obj.resource.namespaced)
    is_menu = is_preset and of_its_kind >= _SEVERAL
    return is_custom(obj) and bool(is_menu or _OFFERING_KIND.search(obj.kind))


def stop_pulling(mention: Mention, kind: Kind | None) -> bool:
    """Turns a pull policy of Always, written or implied, into IfNotPresent. True if it did."""
    policy, reference = mention.holder.get(mention.policy), reference_of(mention.image)
    implied = not policy and reference is not None and reference.tag == "latest"
    if policy == "Always" or (implied and _takes_policy(mention, kind)):
        mention.holder[mention.policy] = "IfNotPresent"
        return True
    return False


def stop_pulling_parts(parts: InParts) -> bool:
    policies = [
        key for key in ("pullPolicy", "imagePullPolicy") if parts.holder.get(key) == "Always"
    ]
    parts.holder.update(dict.fromkeys(policies, "IfNotPresent"))
    return bool(policies)


def _takes_policy(mention: Mention, kind: Kind | None) -> bool:
    *_, schema = schemas_along(kind.schema if kind else None, mention.path)
    fields = dig(schema, "properties")
    return mention.policy in fields if isinstance(fields, dict) else mention.pod is not None
