"""addons.lock: what each tag, URL, chart version and git ref stood for when it was first used."""

from __future__ import annotations

import fcntl
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import yaml

from nodeimg.support.cache import atomic_write
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.reference import Reference
from nodeimg.support.spelling import did_you_mean

LOCK_NAME = "addons.lock"
FORMAT = 1

_HEADER = "# Written by nodeimg. Commit it; `nodeimg lock --update [NAME]` moves pins.\n"
_DIGEST = r"sha256:[0-9a-f]{64}"
_SECTIONS = {
    "bases": _DIGEST,
    "urls": _DIGEST,
    "charts": rf"[0-9A-Za-z][\w.+-]*@{_DIGEST}",
    "git": r"[0-9a-f]{40}|[0-9a-f]{64}",
    "images": _DIGEST,
}
_RESTORE = "Restore it from version control, or delete it and run `nodeimg lock`."

_Slot = tuple[str, str]


@dataclass(frozen=True)
class Change:
    """A pin that is added (`old` is None), moved, or dropped (`new` is None)."""

    section: str
    key: str
    old: str | None
    new: str | None


class Lock:
    """Safe to use from any thread. Nothing is written before `save`.

    `update` is True for every pin, or the names of those to resolve afresh. `config` tells apart
    the builds that share the file; None stands for one whose pins vary, as with --set.
    """

    def __init__(
        self,
        path: Path | None,
        *,
        locked: bool = False,
        update: Literal[True] | Collection[str] | None = None,
        config: str | None = None,
    ) -> None:
        self.path = path
        self.locked = locked
        self._update = update or ()
        self._config = config or "*"
        self._configs, self._pinned = _read(path)
        self._used: dict[_Slot, str] = {}
        self._matched: set[str] = set()
        self._addons: set[str] = set()
        self._guard = threading.Lock()
        self._guards: defaultdict[_Slot, threading.Lock] = defaultdict(threading.Lock)
        self.changes: tuple[Change, ...] = ()

    def pin(
        self,
        section: str,
        key: str,
        resolve: Callable[[], str],
        *,
        addons: Sequence[str] = (),
        at: Location | None = None,
    ) -> str:
        """The pinned value, else what `resolve` gives, which becomes the pin."""
        slot = (section, key)
        with self._guard:
            self._addons.update(addons)
            moves = self._moves(slot, addons)
            guard = self._guards[slot]
        with guard:
            value = None if moves else self._pinned.get(slot)
            value = self._used.get(slot, value)
            if value is None:
                if self.locked:
                    raise self._missing(key, at)
                value = resolve()
            self._used[slot] = value
            return value

    def keys(self, section: str) -> list[str]:
        """What the file pinned in this section when it was read."""
        return [key for found, key in self._pinned if found == section]

    def pinned(self, section: str, key: str) -> str | None:
        """The pin as this run used it, else as the file has it. Looking is no use of it."""
        return self._used.get((section, key)) or self._pinned.get((section, key))

    def unused(self) -> list[_Slot]:
        return [slot for slot in self._pinned if slot not in self._used]

    def save(self, *, prune: bool = False, complete: bool = True) -> bool:
        """Writes what changed, and sets `changes`.

        Unused pins are dropped with `prune`, or if the run is `complete`, having asked for every
        pin that it needs, and no other build is known to share the file.
        """
        self._check_names()
        if self.path is None or self.locked:
            return False
        changes = [
            Change(*slot, self._pinned.get(slot), value)
            for slot, value in self._used.items()
            if self._pinned.get(slot) != value
        ]
        if prune or (complete and self._is_only_user()):
            changes += [Change(*slot, self._pinned[slot], None) for slot in self.unused()]
        self.changes = tuple(sorted(changes, key=lambda change: (change.section, change.key)))
        if changes:
            self._configs, self._pinned = self._merge_into(self.path, prune)
        return bool(changes)

    def _merge_into(self, path: Path, prune: bool) -> tuple[set[str], dict[_Slot, str]]:
        """Reads the file again, since the other legs of a matrix may have written it meanwhile."""
        with _folder_locked((path := path.resolve()).parent):
            configs, pins = _read(path)
            if pins != self._pinned and not prune:
                self.changes = tuple(change for change in self.changes if change.new)
            for change in self.changes:
                now = pins.pop((change.section, change.key), None)
                if now not in (None, change.old, change.new):
                    raise NodeimgError(
                        f"another run has just pinned {change.key} to {now}, not {change.new}",
                        "Run the command again to use that pin.",
                        at=Location(str(self.path)),
                    )
            pins.update(self._used)
            configs = {self._config} if prune else configs | {self._config}
            with atomic_write(path) as file:
                file.write(_dump(configs, pins))
        return configs, pins

    def _is_only_user(self) -> bool:
        another_base = any(section == "bases" for section, _ in self.unused())
        return self._config != "*" and self._configs == {self._config} and not another_base

    def _moves(self, slot: _Slot, addons: Sequence[str]) -> bool:
        if self._update is True:
            return True
        names = {name for name in self._update if name in addons or _is_called(slot, name)}
        self._matched |= names
        return bool(names)

    def _check_names(self) -> None:
        for name in () if self._update is True else self._update:
            if name not in self._matched:
                known = [*self._addons, *(key for _, key in self._used)]
                raise NodeimgError(
                    f"--update {name} matches no pin",
                    did_you_mean(name, known)
                    or f"Name an addon, an image, a URL, or one of {', '.join(_SECTIONS)}.",
                )

    def _missing(self, key: str, at: Location | None) -> NodeimgError:
        exists = self.path is not None and self.path.exists()
        what = f"{self.path} has no pin for" if exists else f"there is no {LOCK_NAME} to pin"
        return NodeimgError(
            f"{what} {key}, and --locked forbids adding one",
            f"Run `nodeimg lock` with the same options, and commit {LOCK_NAME}.",
            at=at,
        )


@contextmanager
def _folder_locked(folder: Path) -> Iterator[None]:
    """Excludes other runs, where the file system can, and leaves no file behind."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _is_called(slot: _Slot, name: str) -> bool:
    section, key = slot
    if section in (name, f"{name}s") or key == name:
        return True
    if section in ("bases", "images"):
        return Reference.parse(key).matches([name])
    address = key.partition(" ")[0]
    return fnmatchcase(address, name) or address.rpartition("/")[2] == name


def _read(path: Path | None) -> tuple[set[str], dict[_Slot, str]]:
    if path is None or not path.exists():
        return set(), {}
    try:
        data = yaml.load(path.read_bytes(), yaml.CBaseLoader) or {"format": str(FORMAT)}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        at = Location(str(path), mark.line + 1 if mark else None)
        message = "the lock is not valid YAML; is there a merge conflict in it?"
        raise NodeimgError(message, _RESTORE, at=at) from None
    at = Location(str(path))
    if not isinstance(data, dict) or "format" not in data:
        raise NodeimgError("this is no lock of nodeimg's: it has no `format`", _RESTORE, at=at)
    if (found := data.pop("format")) != str(FORMAT):
        message = f"the lock has format {found}, and this nodeimg reads format {FORMAT}"
        raise NodeimgError(message, "Upgrade nodeimg.", at=at)
    configs = set(map(str, data.pop("configs", ())))
    pins = {}
    for section, entries in data.items():
        if section not in _SECTIONS or not isinstance(entries or {}, dict):
            raise NodeimgError(f"`{section}` is not a section of pins", _RESTORE, at=at)
        for key, value in (entries or {}).items():
            if not isinstance(value, str) or not re.fullmatch(_SECTIONS[section], value):
                raise NodeimgError(f"the pin of {key} is damaged", _RESTORE, at=at)
            pins[section, key] = value
    return configs, pins


def _dump(configs: set[str], pins: dict[_Slot, str]) -> bytes:
    data: dict[str, object] = {"format": FORMAT, "configs": sorted(configs)}
    for section in _SECTIONS:
        if entries := {key: pins[found, key] for found, key in sorted(pins) if found == section}:
            data[section] = entries
    return (_HEADER + yaml.safe_dump(data, sort_keys=False, width=1000)).encode()
