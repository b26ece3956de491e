"""Cache keys for results that nodeimg works out, and how such results are stored.

There is one rule: such a result is kept under `memo_key`, which covers its inputs and all of
nodeimg's code. If another program made it, that program's `tool_version` is among the inputs.
What was only downloaded is kept under a plain key, since no change of code makes it stale.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache as once
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from nodeimg.support.cache import Cache, Key, digest_of
from nodeimg.support.errors import Unavailable
from nodeimg.support.resources import PACKAGE

T = TypeVar("T")

# Bytes of this size get a blob of their own, so that an edit stores only what it changed.
_OWN_BLOB = 64 * 1024
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, frozenset)}
_OURS = "nodeimg."


def memo_key(*inputs: object) -> Key:
    """The inputs may hold JSON values, bytes, paths, sets and dataclasses."""
    return _code_digest(), digest_of(json.dumps(inputs, default=_plain).encode())


def memoized(cache: Cache, key: Key, make: Callable[[], T]) -> T:
    """What `make` gave under this key, or else gives now. It must be fit for `keep`."""
    found: T | None = kept(cache, key)
    if found is None:
        keep(cache, key, found := make())
    return found


def keep(cache: Cache, key: Key, value: object) -> None:
    """The value may hold JSON values, bytes, paths, tuples, frozensets and our dataclasses."""
    writer = _Writer(cache)
    stored = writer.value(value)
    cache.remember(key, {"value": stored, "small": cache.put(bytes(writer.small)).digest})


def kept(cache: Cache, key: Key) -> Any:
    """None unless the cache still has all of it."""
    with suppress(_Evicted):
        if (record := cache.recall(key)) is not None:
            return _Reader(cache, record["small"]).value(record["value"])
    return None


def tool_version(cache: Cache, name: str, *stand_ins: str) -> str:
    """What the program on PATH says of its version.

    Where there is none, what the last one said, so that a warm cache works without it.
    """
    from nodeimg.support.tools import find_tool, run_tool

    last = ("last-version", name)
    try:
        program = find_tool(name, *stand_ins)
    except Unavailable:
        if version := cache.recall(last):
            return str(version)
        raise
    key = _fingerprint(program)
    if not (key and (version := cache.recall(key))):
        flags = ["--client"] if os.path.basename(program) == "kubectl" else []
        version = run_tool([program, "version", *flags]).decode(errors="replace").strip()
        if key:
            cache.remember(key, version)
    if cache.recall(last) != version:
        cache.remember(last, version)
    return str(version)


def _fingerprint(program: str) -> Key | None:
    """None for a version manager's shim, which stays the same while what it starts changes."""
    real = os.path.realpath(program)
    if not os.access(real, os.R_OK) or os.path.basename(program) not in os.path.basename(real):
        return None
    with open(real, "rb") as file:
        is_script, status = file.read(2) == b"#!", os.fstat(file.fileno())
    return None if is_script else ("version", real, status.st_size, status.st_ctime_ns)


@once
def _code_digest() -> str:
    digest = hashlib.sha256()
    for folder, folders, names in os.walk(PACKAGE):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            with open(os.path.join(folder, name), "rb") as file:
                digest.update(file.read())
    return digest.hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return digest_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return str(value)


class _Evicted(Exception):
    """A blob that a record names is gone or damaged."""


class _Writer:
    """Turns a value into JSON, in which each list is a type's name followed by its content."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.small = bytearray()

    def value(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, bytes):
            if len(value) >= _OWN_BLOB:
                return ["blob", self._cache.put(value).digest]
            self.small += value
            return ["bytes", len(self.small) - len(value), len(self.small)]
        if isinstance(value, Path):
            return ["path", str(value)]
        if isinstance(value, Mapping):
            return ["dict", *(self.value(part) for pair in value.items() for part in pair)]
        if is_dataclass(value):
            given = {f.name: self.value(getattr(value, f.name)) for f in fields(value) if f.init}
            return ["dataclass", type(value).__module__, type(value).__name__, given]
        if type(value) not in _COLLECTIONS.values():
            raise TypeError(f"a {type(value).__name__} cannot be kept in the cache")
        return [type(value).__name__, *map(self.value, value)]


class _Reader:
    def __init__(self, cache: Cache, small: str) -> None:
        self._cache = cache
        self._small = self._blob(small)

    def value(self, stored: Any) -> Any:
        match stored:
            case ["blob", digest]:
                return self._blob(digest)
            case ["bytes", start, end]:
                return self._small[start:end]
            case ["path", text]:
                return Path(text)
            case ["dict", *parts]:
                values = map(self.value, parts)
                return dict(zip(values, values, strict=True))
            case ["dataclass", module, name, given]:
                made = getattr(import_module(module), name) if module.startswith(_OURS) else None
                if not (isinstance(made, type) and is_dataclass(made)):
                    raise _Evicted
                return made(**{field: self.value(part) for field, part in given.items()})
            case [collection, *items]:
                return _COLLECTIONS[collection](map(self.value, items))
        return stored

    def _blob(self, digest: str) -> bytes:
        if (blob := self._cache.get(digest)) is None:
            raise _Evicted
        return blob.path.read_bytes()
