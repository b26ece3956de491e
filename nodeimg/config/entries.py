"""The `addons` lists of all files, merged into one entry for each addon, under its name."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from nodeimg.config import catalog
from nodeimg.config.located import Findings, Located
from nodeimg.config.model import BUILT_IN_NEEDS
from nodeimg.config.schema import fill_checked
from nodeimg.support.disk import MANIFEST_ENDINGS, is_glob
from nodeimg.support.errors import NodeimgError
from nodeimg.support.net import redact
from nodeimg.support.spelling import closest

SOURCE_KEYS = ("manifests", "helm", "kustomize", "catalog", "script")

_NAME_LENGTH = 50

Declaration = dict[str, Located]
"""What one file says about an addon, by the keys of the long form."""


@dataclass(frozen=True)
class Entry:
    """A later layer wins. `node` is the list item that gives the addon its source."""

    name: str
    node: Located
    layers: tuple[Declaration, ...]


@dataclass(frozen=True)
class _Item:
    """One list item. With no `name`, it is named after the end of `path`."""

    node: Located
    layer: Declaration
    name: str | None
    path: tuple[str, ...] = ()


def merge_entries(
    files: Sequence[Located], vars: dict[str, Any], findings: Findings
) -> tuple[Entry, ...]:
    items = []
    for file in files:
        for node in file.get("addons").items():
            with findings.collect(node):
                items += [] if node.value is None else [_item(node, vars)]
    complete = not findings.problems
    entries: dict[str, Entry] = {}
    listed: dict[tuple[int, str], Located] = {}
    for item, name in zip(items, _names(items), strict=True):
        first = listed.setdefault((id(item.node.source), name), item.node)
        if first is not item.node:
            message = f"addon `{name}` is listed twice, here and on line {first.at.line}"
            findings.add(item.node.error(message, "Give one of them another `name`."))
        elif has_source(item.layer) or name in entries:
            entries[name] = _on_top(entries.get(name), name, item)
        elif complete:
            findings.add(_no_source(item.node, name, entries))
    return tuple(entries.values())


def has_source(layer: Declaration) -> bool:
    """`helm` with no chart only overrides settings."""
    keys = layer.keys() & set(SOURCE_KEYS)
    return bool(keys - {"helm"}) or ("helm" in keys and "chart" in layer["helm"].fields())


def is_inline(value: Any) -> bool:
    return isinstance(value, dict) and any(key.endswith(MANIFEST_ENDINGS) for key in value)


def _on_top(under: Entry | None, name: str, item: _Item) -> Entry:
    node = item.node if under is None or has_source(item.layer) else under.node
    return Entry(name, node, (*(under.layers if under else ()), item.layer))


def _item(node: Located, vars: dict[str, Any]) -> _Item:
    if isinstance(node.value, str):
        word = node.filled(vars).text
        if not (re.search(r"[/\\\n]|^\.\.?$", word) or is_glob(word) or _is_manifest(word)):
            return _Item(node, {"catalog": replace(node, value=word)}, word.partition("@")[0])
    elif not is_inline(node.value) and "url" not in node.value:
        return _long_form(node, vars)
    return _Item(node, {"manifests": node}, None, _path_of(node, vars))


def _is_manifest(word: str) -> bool:
    return word.lower().endswith(MANIFEST_ENDINGS)


def _long_form(node: Located, vars: dict[str, Any]) -> _Item:
    layer = node.fields()
    keys = [key for key in SOURCE_KEYS if key in layer and has_source({key: layer[key]})]
    if len(keys) > 1:
        raise layer[keys[1]].error(
            f"an addon has one source, but this one has {' and '.join(keys)}",
            "Make them separate addons.",
        )
    if "name" in layer:
        name = fill_checked(layer["name"], vars, "/$defs/addon/properties/name").text
        if name in BUILT_IN_NEEDS:
            message = f"`{name}` is built in for `needs`, so no addon can have that name"
            raise layer["name"].error(message)
        return _Item(node, layer, name)
    if keys == ["catalog"]:
        return _Item(node, layer, layer["catalog"].filled(vars).text.partition("@")[0])
    if keys in ([], ["script"]):
        raise node.error("this addon needs a `name`")
    source = layer["helm"]["chart"] if keys == ["helm"] else layer[keys[0]]
    return _Item(node, layer, None, _path_of((source.items() or [source])[0], vars))


def _path_of(source: Located, vars: Mapping[str, Any]) -> tuple[str, ...]:
    """The steps that lead to a source, each fit for a name."""
    if is_inline(source.value):
        steps = next(iter(source.value)).split("/")
    else:
        text = (source["url"] if isinstance(source.value, dict) else source).filled(vars).text
        steps = list(takewhile(lambda step: not is_glob(step), _address(text).split("/")))
        if not any(map(_slug, steps)):
            steps = [Path(source.folder, *steps).resolve().name if ".." in steps else "manifests"]
    steps[-1] = re.sub(r"(?i)(-v?\d[\w.+-]*)?\.tgz$|\.(ya?ml|json|git)$", "", steps[-1])
    return tuple(filter(None, map(_slug, steps))) or ("addon",)


def _address(text: str) -> str:
    if "://" in text or "?ref=" in text:
        return re.sub(r"[:@][^/]*$", "", redact(text).split("://")[-1])
    return text.replace("\\", "/")


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9._-]+", "-", plain).strip("._-")


def _names(items: Sequence[_Item]) -> Iterator[str]:
    """Derived names take in their parents' for as long as that tells them apart."""
    taken = {*BUILT_IN_NEEDS, *(i.name for i in items if i.name and has_source(i.layer))}
    depths = dict.fromkeys((item.path for item in items if not item.name), 1)
    while True:
        names = {path: _joined(path[-depth:]) for path, depth in depths.items()}
        uses = Counter([*taken, *names.values()])
        clashing = [p for p in names if uses[names[p]] > 1 and depths[p] < len(p)]
        if not clashing:
            break
        depths.update((path, depths[path] + 1) for path in clashing)
    for item in items:
        if item.name:
            yield item.name
            continue
        numbered = (f"{names[item.path]}-{n}" for n in count(2))
        name = names[item.path]
        while name in taken:
            name = next(numbered)
        taken.add(name)
        yield name


def _joined(steps: Sequence[str]) -> str:
    return "-".join(steps)[-_NAME_LENGTH:].lstrip("._-")


def _no_source(node: Located, name: str, known: Collection[str]) -> NodeimgError:
    if close := closest(name, known):
        remedy = f"To override an addon of the extended file, did you mean `{close}`?"
    elif name in catalog.names():
        remedy = f"For the built-in addon, add `catalog: {name}`."
    else:
        remedy = "Give it one of manifests, helm (with a chart), kustomize, catalog and script."
    return node.error(f"addon `{name}` has no source, and no extended file has that addon", remedy)
