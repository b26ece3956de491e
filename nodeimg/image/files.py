"""The layer of addons.yaml's `files`.

A layer's entry for a folder replaces what the base has there, and a missing entry counts as one of
mode 0755. So each file goes to where the base's symlinks lead, under copies of the base's folders.
"""

from __future__ import annotations

import hashlib
import os
import posixpath
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from tarfile import DIRTYPE, REGTYPE

from nodeimg.config.files import RESERVED
from nodeimg.config.model import FileSpec
from nodeimg.image.basefs import BasePath
from nodeimg.oci.model import Layer
from nodeimg.oci.rootfs import resolve
from nodeimg.oci.tar import END, Inode, header, padding
from nodeimg.support.cache import BlobWriter, Cache
from nodeimg.support.errors import InvalidInput, NodeimgError, Problem

_CHUNK = 1 << 20
_NEW_FOLDER = BasePath("folder")


def files_layer(
    files: Sequence[FileSpec], base: Mapping[str, BasePath], ours: Collection[str], cache: Cache
) -> Layer:
    """`ours` are the paths of nodeimg's own files outside /user/addons."""
    placed = _place(files, base, ours)
    folders = {parent: base.get(parent, _NEW_FOLDER) for path in placed for parent in parents(path)}
    contents = [(path, file.mode, _digest(file)) for path, file in placed.items()]

    def write(out: BlobWriter) -> None:
        for path, folder in sorted(folders.items()):
            out.write(_header(path, Inode(DIRTYPE, folder.mode, folder.uid, folder.gid)))
        for path, _, digest in contents:
            _write_file(out, path, placed[path], digest)
        out.write(END)

    blob = cache.memo(("files", sorted(folders.items()), contents), write)
    return Layer("files", blob.path, blob.digest, blob.size)


def parents(path: str) -> list[str]:
    """The folders above an absolute path, less the root."""
    return [str(parent) for parent in PurePosixPath(path).parents[:-1]]


def _place(
    files: Sequence[FileSpec], base: Mapping[str, BasePath], ours: Collection[str]
) -> dict[str, FileSpec]:
    """Each file by its real path."""
    located = sorted(((_real_path(file, base), file) for file in files), key=lambda pair: pair[0])
    taken = RESERVED | dict.fromkeys(ours, "belongs to nodeimg")
    problems = []
    for path, file in located:
        if obstacle := _obstacle(path, base, taken):
            through = "" if path == file.to else f", which the base's symlinks make {path}"
            message = f"cannot put a file at {file.to}{through}: {obstacle}"
            problems.append(Problem(message, file.at, "Give another `to`, with the file's name."))
        taken[path] = f"is taken by the file of {file.at}"
    if problems:
        raise InvalidInput(problems)
    return dict(located)


def _obstacle(path: str, base: Mapping[str, BasePath], taken: Mapping[str, str]) -> str | None:
    for step in (path, *parents(path)):
        if step in taken:
            return f"{step} {taken[step]}"
        if step != path and base.get(step, _NEW_FOLDER).kind != "folder":
            return f"{step} is a file"
    there = base.get(_follow(path, base) or path)
    return f"{path} is a folder" if there and there.kind == "folder" else None


def _real_path(file: FileSpec, base: Mapping[str, BasePath]) -> str:
    folder, name = posixpath.split(file.to)
    if (real := _follow(folder, base)) is None:
        raise NodeimgError(f"the base's symlinks in {folder} form a loop", at=file.at)
    return posixpath.join(real, name)


def _follow(path: str, base: Mapping[str, BasePath]) -> str | None:
    """`path` with no symlink in it. None for a loop."""
    names = resolve(
        os.fsencode(path),
        "",
        lambda folder, name: f"{folder}/{os.fsdecode(name)}",
        lambda step: os.fsencode(base.get(step, _NEW_FOLDER).target),
    )
    return None if names is None else os.fsdecode(b"/" + b"/".join(names))


def _digest(file: FileSpec) -> str:
    with file.source.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _write_file(out: BlobWriter, path: str, file: FileSpec, digest: str) -> None:
    written = hashlib.sha256()
    with file.source.open("rb") as content:
        size = os.fstat(content.fileno()).st_size
        out.write(_header(path, Inode(REGTYPE, file.mode, size=size)))
        while chunk := content.read(_CHUNK):
            out.write(chunk)
            written.update(chunk)
        if (content.tell(), written.hexdigest()) != (size, digest):
            raise NodeimgError(f"{file.source} changed while it was read", at=file.at)
    out.write(padding(size))


def _header(path: str, inode: Inode) -> bytes:
    return header(os.fsencode(path.lstrip("/")), inode)
