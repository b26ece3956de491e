"""Images that only an argument, an environment value or a ConfigMap names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import Json

_WORD = re.compile(r"[\w.:/@${}<>*+-]+")
_PINNED = re.compile(r"(?P<name>[a-z0-9][^@]*/[^/:@]+)(:(?P<tag>[\w.-]+))?(?P<digest>@sha256:\w+)?")
_VERSION = re.compile(r".*\d.*|latest|stable|main|master|edge")
_CALLED_IMAGE = re.compile(
    r"""image["']?[ \t]*[:=][ \t]*["']?([\w.:/@-]{1,400})(?![^\s"',}])""", re.I
)


def in_container(container: Json) -> Iterator[str]:
    words = [word for key in ("command", "args") for word in _strings(container.get(key))]
    for flag, word in zip(["", *words], words, strict=False):
        yield from in_text(word, flag if flag.startswith("-") and "=" not in flag else "")
    for _, variable in items_at(container, "env"):
        yield from in_text(variable.get("value"), str(variable.get("name")))


def in_config_map(body: Json) -> Iterator[str]:
    if isinstance(data := body.get("data"), dict):
        for key, text in data.items():
            yield from in_text(text, key)


def in_parts(image: Any) -> Iterator[str]:
    """An image in pieces, as charts write it: {registry, repository, tag}."""
    pieces = [dig(image, key) for key in ("registry", "repository", "image")]
    name = "/".join(piece for piece in pieces if piece and isinstance(piece, str))
    tag = dig(image, "tag") or dig(image, "version")
    if name and isinstance(tag, str):
        yield f"{name}:{tag}"


def in_text(text: Any, name: str) -> Iterator[str]:
    """Words that may be image references; the caller drops those that do not parse."""
    if not isinstance(text, str):
        return
    for word in _CALLED_IMAGE.findall(f"{name}={text}"):
        if "/" in word or ":" in word:
            yield word
    for word in _WORD.findall(text):
        if ":" in word and "/" in word and len(word) < 400 and _is_pinned(word):
            yield word


def _is_pinned(word: str) -> bool:
    if not (match := _PINNED.fullmatch(word)):
        return False
    tag = match["tag"] or ""
    may_be_port = tag.isdigit() and "." not in word.partition("/")[0]
    return bool(match["digest"] or (_VERSION.fullmatch(tag) and not may_be_port))


def _strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
