"""Names given with --set that nothing declares or uses, which are most likely mistyped.

A use may be in a manifest, so the verdict waits until the manifests are fetched.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodeimg.config.entries import Entry, is_inline
from nodeimg.config.located import Located
from nodeimg.config.model import AddonSpec, StrayVariable
from nodeimg.config.vars import Variables, overlap, used_in
from nodeimg.support.disk import MANIFEST_ENDINGS, expand, read_file, walk
from nodeimg.support.errors import InvalidInput, Location, NodeimgError, Problem
from nodeimg.support.progress import Progress
from nodeimg.support.spelling import did_you_mean


def find_strays(
    overrides: Mapping[str, Any],
    files: Sequence[Located],
    entries: Sequence[Entry],
    addons: Sequence[AddonSpec],
    vars: Variables,
) -> tuple[StrayVariable, ...]:
    """Addons that are switched off count too, since one set of options may serve a matrix."""
    if not overrides:
        return ()
    said = [keys for entry in entries for keys in entry.declarations]
    mappings = [*(file.get("vars") for file in files), *(k["vars"] for k in said if "vars" in k)]
    declared = {name for mapping in mappings for name in _dotted_names(mapping.value)}
    used = set(used_in(json.dumps([overrides, *(file.value for file in files)])))
    if not _unknown(overrides, declared, used):
        return ()
    switched_on, unread = {addon.name for addon in addons}, None
    for entry in entries:
        for named in _named_files(entry, with_manifests=entry.name not in switched_on):
            paths = list(_local_files(named, {**vars, **_own_vars(entry)}))
            used |= _used_in_files(paths, named)
            if entry.name not in switched_on and (not paths or _is_kustomization(paths)):
                unread = entry.name
    known = tuple(sorted(declared | used))
    return tuple(StrayVariable(name, known, unread) for name in _unknown(overrides, declared, used))


def refuse_unused(
    strays: Sequence[StrayVariable], manifests: Iterable[bytes], progress: Progress
) -> None:
    """`manifests` are all that the addons fetched, before variables are filled."""
    used = {name for data in (manifests if strays else ()) for name in _used_in_bytes(data)}
    problems = []
    for stray in strays:
        if not _unknown([stray.name], set(), used):
            continue
        remedy = did_you_mean(stray.name, [*stray.known, *sorted(used)])
        if stray.unread:
            if remedy:
                progress.warn(f"--set {stray.name} is unused, unless by {stray.unread}. {remedy}")
            continue
        problems.append(
            Problem(
                "this variable is neither declared nor used",
                Location(f"--set {stray.name}"),
                f"{remedy or 'Leave it out.'} If it is meant, declare it under `vars`.",
            )
        )
    if problems:
        raise InvalidInput(problems)


def _unknown(names: Iterable[str], declared: set[str], used: set[str]) -> list[str]:
    return [n for n in names if n not in declared and not any(overlap(n, use) for use in used)]


def _dotted_names(value: Any) -> Iterator[str]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield name
        yield from (f"{name}.{rest}" for rest in _dotted_names(inner))


def _own_vars(entry: Entry) -> dict[str, Any]:
    said = (keys["vars"].value for keys in entry.declarations if "vars" in keys)
    return {name: value for mapping in said for name, value in mapping.items()}


def _named_files(entry: Entry, *, with_manifests: bool) -> Iterator[Located]:
    """The paths and URLs in an entry whose content can hold variables."""
    for keys in entry.declarations:
        named = [item.get("path") for item in keys["patches"].items()] if "patches" in keys else []
        named += keys["helm"].get("valuesFiles").items() if "helm" in keys else []
        named += [keys["script"].get("path")] if "script" in keys else []
        for key in keys.keys() & {"manifests", "kustomize"} if with_manifests else ():
            named += keys[key].items() or [keys[key]]
        yield from (one for one in named if one.value and not is_inline(one.value))


def _local_files(named: Located, vars: Mapping[str, Any]) -> Iterator[Path]:
    """Nothing for a URL, or for a path that cannot be worked out or read."""
    with suppress(NodeimgError, OSError):
        filled = named.filled(vars)
        for path in [filled.file] if filled.file.exists() else expand(named.folder, filled.text):
            below = (file for file in walk(path) if file.name.lower().endswith(MANIFEST_ENDINGS))
            yield from below if path.is_dir() else [path]


def _is_kustomization(paths: Sequence[Path]) -> bool:
    """It may take in files from anywhere."""
    return any(path.stem.lower() == "kustomization" for path in paths)


def _used_in_files(paths: Sequence[Path], named: Located) -> set[str]:
    used: set[str] = set()
    for path in filter(Path.is_file, paths):
        with suppress(NodeimgError):
            used.update(_used_in_bytes(read_file(path, named.at)))
    return used


def _used_in_bytes(data: bytes) -> list[str]:
    # Without its NULs, a name reads the same in UTF-16, which YAML allows.
    return used_in(data.replace(b"\0", b"").decode(errors="replace"))
