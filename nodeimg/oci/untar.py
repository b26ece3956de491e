"""Reading a layer's tar headers as Go's archive/tar, and so containerd, reads them.

`tarfile` would take most of a cold build's time, so it sees only the rare sparse file, and streams.
"""

from __future__ import annotations

import io
import os
import shutil
import struct
import tarfile
from collections.abc import Callable, Iterator
from tarfile import (
    AREGTYPE,
    BLKTYPE,
    CHRTYPE,
    DIRTYPE,
    FIFOTYPE,
    GNUTYPE_LONGLINK,
    GNUTYPE_LONGNAME,
    LNKTYPE,
    REGTYPE,
    SYMTYPE,
    XGLTYPE,
    XHDTYPE,
)
from typing import IO, BinaryIO

from nodeimg.oci.tar import BLOCK, XATTR, Inode

_HEADER = struct.Struct("100s8s8s8s12s12s8xc100s6s66x8s8s155s12x")
_EMPTY = bytes(BLOCK)
_EXTENSIONS = {XHDTYPE, XGLTYPE, GNUTYPE_LONGNAME, GNUTYPE_LONGLINK}
_WITHOUT_CONTENT = {LNKTYPE, SYMTYPE, CHRTYPE, BLKTYPE, DIRTYPE, FIFOTYPE}
_MAX_EXTENSION = 1 << 20
_SKIP = 1 << 20
_MAX_ID = 2**32 - 1
_MAX_TIME = 2**63 // 10**9


class BadLayer(Exception):
    """A layer that a container runtime would refuse too."""


def read_entries(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, Inode]]:
    """Each name and inode of the archive between two offsets.

    A sparse file's whole content is appended to `file`, and its inode points there.
    """
    records: dict[bytes, bytes] = {}
    position = entry_start = start
    while position < end:
        file.seek(position)
        block = file.read(BLOCK)
        if block == _EMPTY:
            return
        content = position + BLOCK
        try:
            name, inode = _parse(block, records)
            if content + inode.size > end:
                raise BadLayer("its tar archive is cut short")
            position = content + inode.size + -inode.size % BLOCK
            if inode.kind in _EXTENSIONS:
                records.update(_read_extension(file, inode))
                continue
            inode.offset = content
            if records and any(key.startswith(b"GNU.sparse.") for key in records):
                name = records.get(b"GNU.sparse.name", name)
                _fill_holes(file, entry_start, inode)
        except (ValueError, struct.error, tarfile.TarError) as error:
            raise BadLayer(
                f"it has no valid tar header at byte {content - BLOCK - start}"
            ) from error
        yield name, inode
        records, entry_start = {}, position


def _parse(block: bytes, records: dict[bytes, bytes]) -> tuple[bytes, Inode]:
    name, mode, uid, gid, size, mtime, kind, target, magic, major, minor, prefix = _HEADER.unpack(
        block
    )
    name = _text(name)
    if prefix[0] and magic == b"ustar\0":
        name = _text(prefix) + b"/" + name
    inode = Inode(
        kind, _number(mode) & 0o7777, _number(uid), _number(gid), _number(mtime), _number(size)
    )
    if target[0]:
        inode.target = _text(target)
    if records and kind not in _EXTENSIONS:
        name = _apply(records, name, inode)
    if kind == AREGTYPE:
        kind = inode.kind = DIRTYPE if name.endswith(b"/") else REGTYPE
    if kind in _WITHOUT_CONTENT:
        inode.size = 0
        if kind in (CHRTYPE, BLKTYPE):
            inode.device = (_number(major) & 0xFFF, _number(minor) & 0xFFFFF)
        elif kind == SYMTYPE and not inode.target:
            raise ValueError("empty symlink")
    elif kind != REGTYPE and kind not in _EXTENSIONS:
        raise ValueError("unknown type")
    if inode.size < 0 or not 0 <= inode.uid | inode.gid <= _MAX_ID:
        raise ValueError("out of range")
    if not 0 <= inode.mtime <= _MAX_TIME:
        inode.mtime = 0
    return name, inode


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    """Octal, or GNU's big-endian two's complement, which sets the first bit."""
    if field[0] < 0x80:
        return int(field.strip(b" \0") or b"0", 8)
    if field[0] & 0x40:
        return int.from_bytes(field, signed=True)
    return int.from_bytes(field) - (0x80 << 8 * (len(field) - 1))


def _apply(records: dict[bytes, bytes], name: bytes, inode: Inode) -> bytes:
    """Lets extension records override a header. An empty value overrides nothing."""
    inode.uid = int(records.get(b"uid") or inode.uid)
    inode.gid = int(records.get(b"gid") or inode.gid)
    inode.size = int(records.get(b"size") or inode.size)
    inode.mtime = int(records.get(b"mtime", b"").partition(b".")[0] or inode.mtime)
    inode.target = records.get(b"linkpath") or inode.target
    inode.xattrs = tuple(
        (key.removeprefix(XATTR), value) for key, value in records.items() if key.startswith(XATTR)
    )
    name = records.get(b"path") or name
    if b"\0" in name + inode.target:
        raise ValueError("NUL in a path")
    return name


def _read_extension(file: BinaryIO, inode: Inode) -> Iterator[tuple[bytes, bytes]]:
    if inode.size > _MAX_EXTENSION:
        raise ValueError("oversized extension")
    data = file.read(inode.size)
    if inode.kind == GNUTYPE_LONGNAME:
        yield b"path", _text(data)
    elif inode.kind == GNUTYPE_LONGLINK:
        yield b"linkpath", _text(data)
    elif inode.kind == XHDTYPE:
        yield from _pax_records(data)


def _pax_records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(data):
        space = data.index(b" ", start)
        end = start + int(data[start:space])
        if end <= space or data[end - 1 : end] != b"\n":
            raise ValueError("malformed record")
        key, value = data[space + 1 : end - 1].split(b"=", 1)
        yield key, value
        start = end


def _fill_holes(file: BinaryIO, entry_start: int, inode: Inode) -> None:
    inode.offset = file.seek(0, os.SEEK_END)
    with open(file.name, "rb") as source:
        source.seek(entry_start)
        archive = tarfile.TarFile(fileobj=source)
        member = archive.next()
        content = member and archive.extractfile(member)
        if not content:
            raise ValueError("sparse, but no regular file")
        shutil.copyfileobj(content, file)
    inode.size = file.tell() - inode.offset


def open_stream(
    stream: IO[bytes], advance: Callable[[int], None] = lambda _: None
) -> tarfile.TarFile:
    """An archive to be read once, in order. Calls `advance` with the size of each read."""
    return tarfile.TarFile(fileobj=_Forward(stream, advance))


class _Forward(io.RawIOBase):
    """A stream that can seek ahead. In its own stream mode, tarfile copies all that it skips."""

    def __init__(self, stream: IO[bytes], advance: Callable[[int], None]) -> None:
        self._stream, self._advance, self._position = stream, advance, 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self._position += len(data)
        self._advance(len(data))
        return data

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        while self._position < position and self.read(min(position - self._position, _SKIP)):
            pass
        return self._position

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position
