"""Adds to `images.extra` in a user's addons.yaml.

Loading and dumping would lay the file out anew, so ruamel.yaml only says where its nodes lie, and
text is inserted there. An edit is kept only if the file then reads as before, plus the new names.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodeimg.config.model import ImageOptions
from nodeimg.kube.fields import dig
from nodeimg.support.cache.atomic import atomic_write
from nodeimg.support.disk import is_glob, read_file, shown
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.reference import Reference
from nodeimg.support.yaml.documents import load_documents

_KEYS = ("images", "extra")
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def add_extra_images(path: Path, images: Iterable[str], options: ImageOptions) -> list[str]:
    """Returns those that it added. `options` are the file's, with those that it extends."""
    at, new = Location(shown(path)), _unlisted(images, options)
    if new and "*" in options.skip:
        message = 'preloading is switched off, by `images: false` or by `skip: ["*"]`'
        raise NodeimgError(message, f"Remove that, or {_by_hand(new)}", at=at)
    if not (new := [image for image in new if not options.skips(image)]):
        return []
    data = read_file(path, None)
    config = _read(data, at)
    encoding = _ENCODINGS.get(data[:2], "utf-8")
    for text in _edits(data.decode(encoding), new, dig(config, *_KEYS)):
        if _reads_as(edited := text.encode(encoding), _with_extra(config, new)):
            with atomic_write(path) as file:
                file.write(edited)
            return new
    message = "cannot add to `images.extra` without changing more, as when an anchor shares it"
    raise NodeimgError(message, f"By hand, {_by_hand(new)}", at=at)


def _unlisted(images: Iterable[str], options: ImageOptions) -> list[str]:
    patterns = [entry for entry in options.local if is_glob(entry)]
    listed = {Reference.parse(e) for e in (*options.extra, *options.local) if e not in patterns}
    found: dict[Reference, str] = {}
    for image in images:
        found.setdefault(Reference.parse(image), image)
    return [text for ref, text in found.items() if ref not in listed and not ref.matches(patterns)]


def _by_hand(images: Sequence[str]) -> str:
    return "add these to `images.extra`:" + "".join(f"\n  - {image}" for image in images)


def _read(data: bytes, at: Location) -> Any:
    documents = [document.value for document in load_documents(data, at)] or [{}]
    return documents[0] if len(documents) == 1 else documents


def _reads_as(data: bytes, expected: Any) -> bool:
    try:
        return bool(_read(data, Location("")) == expected)
    except NodeimgError:
        return False


def _with_extra(config: Any, new: Sequence[str]) -> Any:
    images = config["images"] if isinstance(dig(config, "images"), dict) else {}
    return {**config, "images": {**images, "extra": [*(images.get("extra") or ()), *new]}}


def _edits(text: str, new: Sequence[str], old: Any) -> Iterator[str]:
    """Texts that may be the file with the names added, the neatest first."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text.removeprefix(mark)
    ending = next(iter(re.findall(r"\r\n|\r|\n", text)), "\n")
    with_line_feeds = text.replace("\r", "\n") if ending == "\r" else text
    try:
        root = YAML(typ="base", pure=True).compose(with_line_feeds)
    except YAMLError:
        return
    for quote in (False, True):
        for start, end, insert in _Editor(with_line_feeds, quote).changes(root, list(new), old):
            yield mark + text[:start] + insert.replace("\n", ending) + text[end:]


# The start and end of what is replaced, which is nothing or an empty value, and the new text.
_Change = tuple[int, int, str]


@dataclass(frozen=True)
class _Editor:
    """`quote` quotes all that it adds, as JSON needs, and as a name such as `1:20` does."""

    text: str
    quote: bool

    def changes(self, root: Any, new: list[str], old: Any) -> Iterator[_Change]:
        if root is None or root.id != "mapping":
            yield self._lines_at(self._document_end(), self._block(_KEYS, new, 0))
            return
        node, owner = root, None
        for depth, name in enumerate(_KEYS):
            if node.id == "scalar":
                yield self._fill_empty(owner, node, _KEYS[depth:], new)
                return
            pair = next((pair for pair in node.value if pair[0].value == name), None)
            if pair is None:
                # A key that is written out hides the one that `<<` brought in.
                items = [*old, *new] if isinstance(old, list) else new
                yield from self._add_key(node, _KEYS[depth:], items)
                return
            owner, node = pair
        if node.id == "sequence":
            yield self._add_items(node, new)
        elif node.id == "scalar":
            yield self._fill_empty(owner, node, (), new)

    def _add_items(self, listing: Any, new: list[str]) -> _Change:
        style = getattr(listing.value[-1], "style", None) if listing.value else None
        items = [f"'{image}'" if style == "'" else self._word(image, style == '"') for image in new]
        if listing.flow_style:
            return self._into_flow(listing, items)
        end = self._after_content(listing)
        dashes = re.findall(r"(?m)^ *- +", self.text[:end]) or ["- "]
        return self._lines_at(end, "".join(f"{dashes[-1]}{item}\n" for item in items))

    def _add_key(self, mapping: Any, keys: Sequence[str], new: list[str]) -> Iterator[_Change]:
        if mapping.flow_style:
            yield self._into_flow(mapping, [f"{self._word(keys[0])}: {self._flow(keys[1:], new)}"])
            return
        first = mapping.value[0][0].start_mark
        lines = self._block(keys, new, first.column)
        if keys == _KEYS:
            yield self._lines_at(self._document_end(), lines)
        else:
            yield self._lines_at(self._after_content(mapping), lines)
        # A line break added to a block of text at the very end would become part of that text.
        yield self._lines_at(first.index - first.column, lines)

    def _fill_empty(self, key: Any, value: Any, keys: Sequence[str], new: list[str]) -> _Change:
        if value.value:
            return value.start_mark.index, value.end_mark.index, self._flow(keys, new)
        line_end = self.text.find("\n", key.end_mark.index) + 1 or len(self.text)
        return self._lines_at(line_end, self._block(keys, new, key.start_mark.column + self._step))

    def _into_flow(self, node: Any, items: list[str]) -> _Change:
        if not node.value:
            return node.end_mark.index - 1, node.end_mark.index - 1, ", ".join(items)
        last = node.value[-1]
        first, last = last if isinstance(last, tuple) else (last, last)
        before = self.text[
            first.start_mark.index - first.start_mark.column : first.start_mark.index
        ]
        gap = " " if before.strip() else f"\n{before}"
        # An alias has the place of its anchor, so the closing bracket has to serve.
        is_alias = last.start_mark.index < node.start_mark.index
        index = node.end_mark.index - 1 if is_alias else last.end_mark.index
        return index, index, "".join(f",{' ' if is_alias else gap}{item}" for item in items)

    def _block(self, keys: Sequence[str], new: list[str], indent: int) -> str:
        if keys:
            inner = self._block(keys[1:], new, indent + self._step)
            return f"{' ' * indent}{keys[0]}:\n{inner}"
        return "".join(f"{' ' * indent}- {self._word(image)}\n" for image in new)

    def _flow(self, keys: Sequence[str], new: list[str]) -> str:
        if keys:
            return f"{{{self._word(keys[0])}: {self._flow(keys[1:], new)}}}"
        return f"[{', '.join(map(self._word, new))}]"

    def _word(self, text: str, quote: bool = False) -> str:
        is_json = bool(re.match(r'\s*\{\s*("|\})', self.text))
        return json.dumps(text) if quote or self.quote or is_json else text

    @property
    def _step(self) -> int:
        found = re.search(r"(?m)^\w+:\s*\n( +)[\w-]", self.text)
        return len(found[1]) if found else 2

    def _lines_at(self, index: int, lines: str) -> _Change:
        ends_line = index == 0 or self.text[index - 1] == "\n"
        return index, index, lines if ends_line else "\n" + lines.removesuffix("\n")

    def _after_content(self, block: Any) -> int:
        """The end of a block's last line, above the comments that belong to what follows."""
        end = block.end_mark
        lines = self.text[: end.index].splitlines(keepends=True)
        while lines and lines[-1].strip()[:1] in ("", "#"):
            lines.pop()
        return sum(map(len, lines))

    def _document_end(self) -> int:
        found = re.search(r"(?m)(?<=\n)^(\.\.\.|---)\s*\Z", self.text)
        has_content = found and re.search(r"(?m)^ *[^#\s]", self.text[: found.start()])
        return found.start() if found and has_content else len(self.text)
