"""The `addons` lists of all files, merged into one entry for each addon, under its name."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from nodeimg.config import catalog
from nodeimg.config.located import Findings, Located
from nodeimg.config.model import BUILT_IN_NEEDS
from nodeimg.config.schema import fill_checked
from nodeimg.config.vars import Variables
from nodeimg.support.disk import MANIFEST_ENDINGS, is_glob
from nodeimg.support.errors import NodeimgError
from nodeimg.support.net import redact
from nodeimg.support.spelling import closest

SOURCE_KEYS = ("manifests", "helm", "kustomize", "catalog", "script")

_NAME_LENGTH = 50
_MOST_SUGGESTIONS = 20

Declaration = dict[str, Located]
"""What one file says about an addon, by the keys of the long form."""


@dataclass(frozen=True)
class Entry:
    """A later declaration wins. `item` is the list item that gives the addon its source."""

    name: str
    item: Located
    declarations: tuple[Declaration, ...]


@dataclass(frozen=True)
class _Item:
    """One list item. With no `name`, it is named after the end of `path`."""

    located: Located
    declaration: Declaration
    name: str | None
    path: tuple[str, ...] = ()


def merge_entries(
    files: Sequence[Located], vars: Variables, findings: Findings
) -> tuple[Entry, ...]:
    items = []
    for file in files:
        for located in file.get("addons").items():
            with findings.collect(located):
                items += [] if located.value is None else [_item(located, vars)]
    complete = not findings.problems
    entries: dict[str, Entry] = {}
    listed: dict[tuple[int, str], Located] = {}
    for item, name in zip(items, _names(items), strict=True):
        first = listed.setdefault((id(item.located.source), name), item.located)
        if first is not item.located:
            message = f"addon `{name}` is listed twice, here and on line {first.at.line}"
            findings.add(item.located.error(message, "Give one of them another `name`."))
        elif source_keys(item.declaration) or name in entries:
            entries[name] = _on_top(entries.get(name), name, item)
        elif complete:
            # A suggestion compares with every name, so only the first few problems get one.
            known = entries if len(findings.problems) < _MOST_SUGGESTIONS else ()
            findings.add(_no_source(item.located, name, known))
    return tuple(entries.values())


def source_keys(declaration: Declaration) -> list[str]:
    """`helm` with no chart is none: it only overrides settings."""
    given = (key for key in SOURCE_KEYS if key in declaration)
    return [key for key in given if key != "helm" or "chart" in declaration[key].fields()]


def is_inline(value: Any) -> bool:
    return isinstance(value, dict) and any(key.endswith(MANIFEST_ENDINGS) for key in value)


def _on_top(under: Entry | None, name: str, item: _Item) -> Entry:
    located = item.located if under is None or source_keys(item.declaration) else under.item
    return Entry(name, located, (*(under.declarations if under else ()), item.declaration))


def _item(located: Located, vars: Variables) -> _Item:
    if isinstance(located.value, str):
        word = located.filled(vars).text
        if not (re.search(r"[/\\\n]|^\.\.?$", word) or is_glob(word) or _is_manifest(word)):
            return _Item(located, {"catalog": replace(located, value=word)}, word.partition("@")[0])
    elif not is_inline(located.value) and "url" not in located.value:
        return _long_form(located, vars)
    return _Item(located, {"manifests": located}, None, _path_of(located, vars))


def _is_manifest(word: str) -> bool:
    return word.lower().endswith(MANIFEST_ENDINGS)


def _long_form(located: Located, vars: Variables) -> _Item:
    declaration = located.fields()
    keys = ["catalog"] if "catalog" in declaration else source_keys(declaration)
    if len(keys) > 1:
        raise declaration[keys[1]].error(
            f"an addon has one source, but this one has {' and '.join(keys)}",
            "Make them separate addons.",
        )
    if "name" in declaration:
        name = fill_checked(declaration["name"], vars, "/$defs/addon/properties/name").text
        if name in BUILT_IN_NEEDS:
            message = f"`{name}` is built in for `needs`, so no addon can have that name"
            raise declaration["name"].error(message)
        return _Item(located, declaration, name)
    if keys == ["catalog"]:
        return _Item(
            located, declaration, declaration["catalog"].filled(vars).text.partition("@")[0]
        )
    if keys in ([], ["script"]):
        raise located.error("this addon needs a `name`")
    source = declaration["helm"]["chart"] if keys == ["helm"] else declaration[keys[0]]
    return _Item(located, declaration, None, _path_of((source.items() or [source])[0], vars))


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
    taken = {*BUILT_IN_NEEDS, *(i.name for i in items if i.name and source_keys(i.declaration))}
    depths = dict.fromkeys((item.path for item in items if not item.name), 1)
    while True:
        names = {path: _joined(path[-depth:]) for path, depth in depths.items()}
        uses = Counter([*taken, *names.values()])
        clashing = [p for p in names if uses[names[p]] > 1 and depths[p] < len(p)]
        if not clashing:
            break
        depths.update((path, depths[path] + 1) for path in clashing)
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for item in items:
        if item.name:
            yield item.name
            continue
        name = stem = names[item.path]
        while name in taken:
            name = f"{stem}-{next(numbers[stem])}"
        taken.add(name)
        yield name


def _joined(steps: Sequence[str]) -> str:
    return "-".join(steps)[-_NAME_LENGTH:].lstrip("._-")


def _no_source(located: Located, name: str, known: Collection[str]) -> NodeimgError:
    if close := closest(name, known):
        remedy = f"To override an addon of the extended file, did you mean `{close}`?"
    elif name in catalog.names():
        remedy = f"For the built-in addon, add `catalog: {name}`."
    else:
        remedy = "Give it one of manifests, helm (with a chart), kustomize, catalog and script."
    return located.error(
        f"addon `{name}` has no source, and no extended file has that addon", remedy
    )
