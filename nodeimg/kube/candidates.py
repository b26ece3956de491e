"""Images outside an `image` field: in arguments and other text, or given in parts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from nodeimg.kube.fields import FieldPath, items_at
from nodeimg.kube.model import Json
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.yaml.documents import load_documents

_LETTERS = r"\w./@${}<>*+\-"
_WORD_WITH_COLON = re.compile(rf"(?<![{_LETTERS}:])[{_LETTERS}]*+:[{_LETTERS}:]++")
_PINNED = re.compile(r"(?P<name>[a-z0-9][^@]*/[^/:@]+)(:(?P<tag>[\w.-]+))?(?P<digest>@sha256:\w+)?")
_VERSION = re.compile(r".*\d.*|latest|stable|main|master|edge")
_CALLED_IMAGE = re.compile(
    r"""image["']?[ \t]*[:=][ \t]*["']?([\w.:/@-]{1,400})(?![^\s"',}])""", re.I
)

# A key such as `tag`, `proxyImage`, SIDECAR_IMAGE_TAG or --image-repository, less its punctuation.
_PART_KEY = re.compile(
    r"(?:default)?(?P<owner>.*?)(?P<image>image)?"
    r"(?P<role>registry|hub|repository|repo|image|name|tag|version|digest|variant)"
)
_SYNONYMS = {"hub": "registry", "repo": "repository", "version": "tag"}
_NAME_KEY = re.compile(r"""(?:mage|epository|hub)["']?[ \t]*:""")
_TAG_KEY = re.compile(r"""(?:[tT]ag|[vV]ersion|digest)["']?[ \t]*:""")
# The API server takes no larger ConfigMap.
_MAX_SETTINGS = 1 << 20


@dataclass(frozen=True)
class Text:
    """`holder[key]` is a string that may name images. `label` is the flag or key that it is for."""

    holder: Any = field(repr=False)
    key: str | int
    label: str

    @property
    def value(self) -> str:
        return str(self.holder[self.key])

    def spans(self) -> list[tuple[int, int]]:
        """Where words that may be references lie; the caller drops those that do not parse."""
        text, shift = self.value, len(self.label) + 1
        if ":" not in text and "/" not in text:
            return []
        called = [
            (found.start(1) - shift, found.end(1) - shift)
            for found in _CALLED_IMAGE.finditer(f"{self.label}={text}")
            if found.start(1) >= shift and ("/" in found[1] or ":" in found[1])
        ]
        pinned = [word.span() for word in _WORD_WITH_COLON.finditer(text) if _is_pinned(word[0])]
        return sorted({*called, *pinned})


@dataclass(frozen=True)
class InParts:
    """An image that a program puts together from the fields of `holder`, which lies at `path`.

    Inside a string there is no mapping to edit, and `holder` is empty.
    """

    image: str
    holder: Json = field(repr=False)
    path: FieldPath


def texts_of(container: Json) -> Iterator[Text]:
    for words in (container.get("command"), container.get("args")):
        for index, word in enumerate(words if isinstance(words, list) else ()):
            flag = str(words[index - 1]) if words and index else ""
            if isinstance(word, str):
                yield Text(words, index, flag if flag.startswith("-") and "=" not in flag else "")
    for _, variable in items_at(container, "env"):
        if isinstance(variable.get("value"), str):
            yield Text(variable, "value", str(variable.get("name")))


def _is_pinned(word: str) -> bool:
    if len(word) >= 400 or not (match := _PINNED.fullmatch(word)):
        return False
    tag = match["tag"] or ""
    may_be_port = tag.isdigit() and "." not in word.partition("/")[0]
    return bool(match["digest"] or (_VERSION.fullmatch(tag) and not may_be_port))


def parts_in_texts(texts: list[Text]) -> Iterator[InParts]:
    """Parts spread over flags, variables or keys, and parts in the JSON or YAML of one of them."""
    settings: Json = {}
    for text in texts:
        flag, _, value = text.value.partition("=")
        settings |= {text.label: text.value} if text.label else {flag: value}
        yield from _parts_in_document(text.value)
    if any("image" in name.lower() or name == "hub" for name in settings):
        yield from parts_in(settings)


def _parts_in_document(text: str) -> Iterator[InParts]:
    if len(text) > _MAX_SETTINGS or not (_NAME_KEY.search(text) and _TAG_KEY.search(text)):
        return
    try:
        documents = load_documents(text.encode(errors="replace"), Location(""))
    except NodeimgError:
        return
    for document in documents:
        for found in parts_in(document.value):
            image = found.image
            # The tag 1.10 is the number 1.1 once it is parsed.
            if isinstance(tag := found.holder.get("tag"), float):
                image = image.replace(
                    f":{tag}", f":{document.text_of((*found.path, 'tag')) or tag}"
                )
            yield InParts(image, {}, found.path)


def parts_in(value: Any, path: FieldPath = (), above: Json | None = None) -> Iterator[InParts]:
    """`above` has the parts that enclosing mappings give to all that lies below them."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from parts_in(item, (*path, index), above)
    elif isinstance(value, dict):
        shared = {**(above or {}), **_shared(value.get("global"))}
        if "hub" in value or "imageRegistry" in value:
            shared |= _shared(value)
        for parts in _grouped(value, path):
            if image := _joined(parts, shared):
                yield InParts(image, value, path)
        for key, item in value.items():
            if isinstance(item, dict | list):
                yield from parts_in(item, (*path, key), shared)


def _shared(settings: Any) -> Json:
    shared = _parts_by_owner(settings).get("", {}) if isinstance(settings, dict) else {}
    return {role: shared[role] for role in ("registry", "tag", "variant") if role in shared}


def _grouped(holder: Json, path: FieldPath) -> Iterator[Json]:
    """The parts of each image that the keys of one mapping speak of."""
    below_image = any("image" in str(step).lower() for step in path[-2:])
    for parts in _parts_by_owner(holder).values():
        if below_image and "name" in parts and not {"image", "repository"} & parts.keys():
            yield {**parts, "image": parts["name"]}
        else:
            yield parts


def _parts_by_owner(holder: Json) -> dict[str, Json]:
    """`proxyImage` and `proxyTag` have the owner "proxy"; `image` and `tag` the owner ""."""
    owners: dict[str, Json] = {}
    for key, value in holder.items():
        if type(value) in (str, int, float) and value != "" and (found := _role(key)):
            owners.setdefault(found[0], {})[found[1]] = str(value)
    return owners


@lru_cache(maxsize=4096)
def _role(key: str) -> tuple[str, str] | None:
    if len(key) > 100 or not (found := _PART_KEY.fullmatch(re.sub(r"[\W_]", "", key.lower()))):
        return None
    if found["image"] and found["role"] == "name":
        return found["owner"], "image"
    return found["owner"], _SYNONYMS.get(found["role"], found["role"])


def _joined(own: Mapping[str, str], shared: Mapping[str, Any]) -> str | None:
    name = "/".join(filter(None, [own.get("repository"), own.get("image")]))
    if not name or ":" in name.rpartition("/")[2]:
        return None
    # What is shared completes a short name, and leaves alone an `image` that is whole.
    parts = own if "/" in own.get("image", "") and "tag" not in own else {**shared, **own}
    if "." not in name.partition("/")[0] or "/" not in name or "registry" in own:
        name = "/".join(filter(None, [str(parts.get("registry", "")).rstrip("/"), name]))
    tag, digest = str(parts.get("tag", "")), own.get("digest", "")
    if tag.startswith("sha256:"):
        tag, digest = "", tag
    if tag and "variant" in parts and "registry" in shared:
        tag += f"-{parts['variant']}"
    return name + (tag and f":{tag}") + (digest and f"@{digest}") if tag or digest else None
