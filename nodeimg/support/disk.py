"""The user's own files: reading within the limit, walking folders, and naming them in messages."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from nodeimg.support import limits
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.spelling import closest

MANIFEST_ENDINGS = (".yaml", ".yml", ".json")

_LITTER = re.compile(r"\.git|\.DS_Store|\._.+|__MACOSX|Thumbs\.db|[Dd]esktop\.ini")
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n")


def is_glob(text: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", text))


def shown(path: Path) -> str:
    """The path as messages give it: from the working folder if it lies below that."""
    here = os.path.join(os.getcwd(), "")
    whole = os.path.join(os.path.normpath(os.path.join(here, path)), "")
    text = os.path.normpath(whole.removeprefix(here) if whole.startswith(here) else path)
    return os.fsencode(text).decode(errors="replace")


def read_limited(file: IO[bytes], at: Location) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(1 << 20):
        chunks.append(chunk)
        if (size := size + len(chunk)) > limits.MAX_SOURCE_BYTES:
            raise limits.too_large(at)
    return b"".join(chunks)


def read_file(path: Path, named_at: Location | None, *, allow_pointer: bool = False) -> bytes:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limits.MAX_SOURCE_BYTES:
                raise limits.too_large(Location(shown(path)))
            data = read_limited(file, Location(shown(path)))
    except (FileNotFoundError, ValueError):
        raise missing(path, named_at) from None
    except OSError as error:
        raise unreadable(error, named_at) from None
    if not allow_pointer and _LFS_POINTER.match(data):
        refuse_lfs_pointer(data, shown(path), named_at)
    return data


def unreadable(error: OSError, named_at: Location | None = None) -> NodeimgError:
    what = shown(Path(error.filename)) if error.filename else "a file"
    return NodeimgError(f"cannot read {what}: {error.strerror}", at=named_at)


def missing(path: Path, named_at: Location | None) -> NodeimgError:
    if os.path.exists(path):
        return NodeimgError(f"{shown(path)} is not a regular file", at=named_at)
    if os.path.islink(path):
        return NodeimgError(f"{shown(path)} is a link to nothing", at=named_at)
    siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
    if "\\" in str(path):
        remedy = "Separate folders with /, not \\."
    elif close := closest(path.name, siblings, likeness=0.8):
        remedy = f"Did you mean {shown(path.with_name(close))}?"
    elif "~" in path.parts or "$" in str(path):
        remedy = "A path can hold ${vars.NAME}, but neither ~ nor an environment variable."
    else:
        remedy = "A path is relative to the file that names it."
    return NodeimgError(f"{shown(path)} does not exist", remedy, at=named_at)


def walk(
    folder: Path, *, hidden: bool = True, skip: Callable[[Path], bool] = lambda path: False
) -> Iterator[Path]:
    """All but folders, in order of name.

    Leaves out .git, what a file manager adds, links that lead back up, and what `skip` names.
    """
    pending: list[tuple[Path, tuple[Path, ...]]] = [(folder, ())]
    while pending:
        path, above = pending.pop()
        if not path.is_dir():
            yield path
            continue
        real = path.resolve()
        if not any(entered.is_relative_to(real) for entered in above):
            names = [n for n in os.listdir(path) if not _LITTER.fullmatch(n)]
            inner = (
                path / name for name in sorted(names, reverse=True) if hidden or name[0] != "."
            )
            pending += ((found, (*above, real)) for found in inner if not skip(found))


def expand(folder: Path, pattern: str) -> list[Path]:
    """What a glob matches, in order of name. `**` enters each folder once, whatever links to it."""
    found = [folder]
    for step in Path(pattern).parts:
        if step == "**":
            found = _folders_below(found)
        else:
            found = [at / name for at in found for name in glob.glob(step, root_dir=at)]
    return sorted(path for path in found if path.is_dir() or not pattern.endswith("/"))


def _folders_below(tops: list[Path]) -> list[Path]:
    """With `tops` themselves, less hidden folders and links that lead back up."""
    found: dict[Path, Path] = {}
    for top in filter(Path.is_dir, tops):
        pending, start = [top], top.resolve()
        while pending:
            real = (path := pending.pop()).resolve()
            if real not in found and real not in start.parents:
                found[real] = path
                names = sorted(glob.glob("*/", root_dir=path), reverse=True)
                pending += (path / name for name in names)
    return list(found.values())


def refuse_lfs_pointer(data: bytes, name: str, named_at: Location | None = None) -> None:
    if _LFS_POINTER.match(data):
        raise NodeimgError(
            f"{name} is a Git LFS pointer, not the file that it stands for",
            "In a checkout, run `git lfs pull`; in GitHub Actions, check out with `lfs: true`. "
            "For a URL, use the address that serves the file's content.",
            at=named_at,
        )


def recorded(written: str, folder: Path) -> str:
    """A path as the image's record gives it, which tells nothing of this machine."""
    path = Path(os.path.normpath(written))
    if path.is_relative_to(base := os.path.abspath(folder)):
        return str(path.relative_to(base))
    return path.name if path.is_absolute() else str(path)
