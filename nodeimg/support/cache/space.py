"""Measuring and freeing the cache's space. The caller holds the locks."""

from __future__ import annotations

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    files: int
    bytes: int


def measure(store: Path) -> Usage:
    sizes = []
    for folder in ("blobs", "partial"):
        for path in store.glob(f"{folder}/*"):
            with suppress(FileNotFoundError):
                sizes.append(path.stat().st_size)
    return Usage(len(sizes), sum(sizes))


def evict(store: Path, used_since: float, max_bytes: int | None) -> None:
    for folder in ("partial", "locks", "tmp"):
        empty(store / folder)
    used = {seal.name: seal.stat().st_mtime for seal in store.glob("seals/*")}
    total = 0
    for blob in sorted(store.glob("blobs/*"), key=lambda path: -used.get(path.name, 0)):
        size, last_use = blob.stat().st_size, used.get(blob.name, 0)
        if last_use < used_since or (max_bytes is not None and total + size > max_bytes):
            blob.unlink()
            (store / "seals" / blob.name).unlink(missing_ok=True)
        else:
            total += size
    for record in store.glob("records/*"):
        if not total or record.stat().st_mtime < used_since:
            record.unlink()


def empty(folder: Path) -> None:
    for path in folder.iterdir():
        remove(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
