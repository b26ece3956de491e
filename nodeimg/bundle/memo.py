"""Results kept in the cache, under their inputs and the code that made them."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass, replace
from functools import cache as once
from typing import Any

import orjson

from nodeimg.bundle.model import AddonRecord, Bundle, ImageUse
from nodeimg.sources.model import Origin
from nodeimg.support.cache import Cache, Key, digest_of
from nodeimg.support.errors import Location, Problem
from nodeimg.support.resources import PACKAGE
from nodeimg.support.yaml.documents import Document, Source, load_documents

# Below this many bytes, doing the work again is quicker than keeping its result.
WORTH_CACHING = 64 * 1024


def key(*inputs: object) -> Key:
    return _code_digest(), digest_of(json.dumps(inputs, default=_plain).encode())


@once
def _code_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.glob("validate/schemas/*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return digest_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    return vars(value) if is_dataclass(value) else str(value)


def parse(cache: Cache, data: bytes, at: Location) -> list[Document]:
    """`load_documents`, which need not read a large file again when another one was edited."""
    if len(data) < WORTH_CACHING:
        return load_documents(data, at)
    name = key("documents", data, at.line)
    if (digest := cache.recall(name)) and (stored := cache.read(digest)):
        source, found = Source(data, at), orjson.loads(stored)
        return [Document(value, line, source, index) for index, (value, line) in enumerate(found)]
    documents = load_documents(data, at)
    cache.remember(name, cache.put(orjson.dumps([(d.value, d.line) for d in documents])).digest)
    return documents


def remember_bundle(cache: Cache, name: Key, bundle: Bundle) -> None:
    """Files go into one blob for each folder, so an edit stores only its own addon again."""
    folders = defaultdict(list)
    for path, data in bundle.files.items():
        folders[path.rpartition("/")[0]].append((path, data))
    blobs = [
        (cache.put(b"".join(data for _, data in files)).digest, [(p, len(d)) for p, d in files])
        for files in folders.values()
    ]
    cache.remember(name, {**asdict(replace(bundle, files={})), "files": blobs})


def recall_bundle(cache: Cache, name: Key) -> Bundle | None:
    if (record := cache.recall(name)) is None:
        return None
    files: dict[str, bytes] = {}
    for digest, sizes in record["files"]:
        if (blob := cache.get(digest)) is None:
            return None
        with blob.path.open("rb") as file:
            files |= {path: file.read(size) for path, size in sizes}
    return Bundle(
        tuple(
            AddonRecord(**{**addon, "origins": tuple(Origin(**o) for o in addon["origins"])})
            for addon in record["addons"]
        ),
        tuple(ImageUse(u["image"], _at(u), tuple(u["addons"])) for u in record["images"]),
        tuple(record["image_candidates"]),
        tuple(Problem(**{**problem, "at": _at(problem)}) for problem in record["problems"]),
        files,
    )


def _at(record: dict[str, Any]) -> Location | None:
    return Location(**record["at"]) if record["at"] else None
