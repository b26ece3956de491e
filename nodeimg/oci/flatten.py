"""An image's layers to the tar entries of one root filesystem.

Each layer is inflated once, into a spool file. Only headers are held in memory, and content is
copied from the spool once it is known which files survive. No name in a layer reaches the disk.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tarfile import DIRTYPE, LNKTYPE, REGTYPE
from typing import BinaryIO

from nodeimg.oci.compress import decompression_errors, open_layer
from nodeimg.oci.rootfs import RootFilesystem
from nodeimg.oci.tar import Inode, header, padding
from nodeimg.oci.untar import BadLayer, read_entries

# Large enough that hashing, inflating and I/O, which all let go of the GIL, outweigh Python.
_CHUNK = 1 << 20
_OVERLAY_XATTRS = (b"user.overlay.", b"user.fuseoverlayfs.")

_Paths = Iterable[tuple[bytes, Inode]]
_State = tuple[object, ...]


def flatten(
    layers: Iterable[tuple[Path, str]],
    folder: bytes,
    spool_path: Path,
    advance: Callable[[int], None] = lambda _: None,
    *,
    below: int = 0,
    owned_by: Callable[[int], None] = lambda _: None,
) -> Iterator[bytes]:
    """The bytes of tar entries for `folder` and all in it, from each layer's file and diff ID.

    With `below`, the folder holds only what differs from that many lowest layers. If any of their
    paths must go first, the file `folder.removed` lists them, each ending in a NUL.

    Calls `advance` with the size of each layer file that has been read, and `owned_by` with the
    highest user or group ID in the folder. Raises BadLayer.
    """
    root, lower = RootFilesystem(), {}
    with spool_path.open("w+b") as spool:
        for number, (path, diff_id) in enumerate(layers):
            if number == below:
                lower = {name: _state(inode) for name, inode in root.walk()}
            start = spool.seek(0, os.SEEK_END)
            if (found := _inflate(path, spool)) != diff_id:
                raise BadLayer(f"a layer's content is {found}, but its config says {diff_id}")
            root.add_layer(read_entries(spool, start, spool.tell()))
            advance(path.stat().st_size)
        spool.flush()
        paths, removed = _difference(root, lower) if below else (root.walk(), b"")
        if removed:
            listing = Inode(REGTYPE, 0o644, size=len(removed))
            yield header(folder + b".removed", listing) + removed + padding(len(removed))
        yield header(folder, Inode(DIRTYPE, 0o755))
        yield from _batched(_entries(paths, folder, spool.fileno(), owned_by))


def chain_id(diff_ids: Iterable[str]) -> str:
    """containerd's name for the snapshot of these layers; empty if there are none."""
    chain = ""
    for diff_id in diff_ids:
        both = f"{chain} {diff_id}".encode()
        chain = f"sha256:{hashlib.sha256(both).hexdigest()}" if chain else diff_id
    return chain


def _inflate(path: Path, spool: BinaryIO) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(path):
        digest.update(chunk)
        spool.write(chunk)
    return f"sha256:{digest.hexdigest()}"


def _chunks(path: Path) -> Iterator[bytes]:
    with open_layer(path) as layer:
        try:
            while chunk := layer.read(_CHUNK):
                yield chunk
        except decompression_errors() as error:
            raise BadLayer(f"a layer does not decompress: {error}") from error


def _state(inode: Inode) -> _State:
    """Equal for an inode that no later layer touched. A hard link changes one in place."""
    identity = None if inode.kind == DIRTYPE else inode
    return identity, inode.mode, inode.uid, inode.gid, inode.mtime, inode.xattrs


def _difference(root: RootFilesystem, lower: Mapping[bytes, _State]) -> tuple[_Paths, bytes]:
    """What to lay over `lower` to get `root`, and the list of what to remove from it first."""
    upper = dict(root.walk())
    changed = {inode for path, inode in upper.items() if lower.get(path) != _state(inode)}
    gone = {
        path: None
        for path, state in lower.items()
        if path not in upper or (state[0] is None) != (upper[path].kind == DIRTYPE)
    }
    removed = [path for path in gone if path.rpartition(b"/")[0] not in gone]
    folders = set()
    for path in (*removed, *(path for path, inode in upper.items() if inode in changed)):
        while (path := path.rpartition(b"/")[0]) not in folders:
            folders.add(path)
    paths = [(path, inode) for path, inode in upper.items() if inode in changed or path in folders]
    return paths, b"".join(path[1:] + b"\0" for path in removed)


def _entries(
    paths: _Paths, folder: bytes, spool: int, owned_by: Callable[[int], None]
) -> Iterator[bytes]:
    first_names: dict[Inode, bytes] = {}
    highest = 0
    for path, inode in paths:
        name, highest = folder + path, max(highest, inode.uid, inode.gid)
        if inode.xattrs:
            inode.xattrs = tuple(x for x in inode.xattrs if _is_portable(x[0], inode.kind))
        if inode.kind != REGTYPE:
            yield header(name, inode)
        elif (first := first_names.setdefault(inode, name)) != name:
            # Unpacking a link sets the owner, which drops capabilities: the xattrs must repeat.
            yield header(name, replace(inode, kind=LNKTYPE, size=0, target=first))
        else:
            yield header(name, inode)
            for done in range(0, inode.size, _CHUNK):
                yield os.pread(spool, min(_CHUNK, inode.size - done), inode.offset + done)
            yield padding(inode.size)
    owned_by(highest)


def _is_portable(xattr: bytes, kind: bytes) -> bool:
    """False for what containerd skips but an engine may refuse, and for what steers overlayfs."""
    if xattr.startswith(b"user."):
        return kind in (REGTYPE, DIRTYPE) and not xattr.startswith(_OVERLAY_XATTRS)
    return xattr.startswith((b"security.", b"system.posix_acl_")) and xattr != b"security.selinux"


def _batched(pieces: Iterable[bytes]) -> Iterator[bytes]:
    batch: list[bytes] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece)
        if size >= _CHUNK:
            yield b"".join(batch)
            batch, size = [], 0
    yield b"".join(batch)
