"""Writing tar archives whose bytes depend on their entries alone.

Headers are packed here because `tarfile` spends ten times as long on each.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from tarfile import DIRTYPE, REGTYPE, SYMTYPE, XHDTYPE
from zlib import adler32

from nodeimg.oci.model import Layer
from nodeimg.support.cache import Cache

BLOCK = 512
END = bytes(2 * BLOCK)
XATTR = b"SCHILY.xattr."

_USTAR = struct.Struct("100s48s8sc100s8s64x16s155s12x")
_MAX_ID = 8**7 - 1
_MAX_NUMBER = 8**11 - 1


@dataclass(slots=True, eq=False)
class Inode:
    """All that a header says of a file but its name. `kind` is a tar type flag.

    `offset` is where the content lies in the archive that it was read from.
    """

    kind: bytes
    mode: int
    uid: int = 0
    gid: int = 0
    mtime: int = 0
    size: int = 0
    target: bytes = b""
    device: tuple[int, int] = (0, 0)
    xattrs: tuple[tuple[bytes, bytes], ...] = ()
    offset: int = 0


@dataclass(frozen=True)
class File:
    path: str
    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Folder:
    path: str
    mode: int = 0o755


@dataclass(frozen=True)
class Symlink:
    path: str
    target: str


Entry = File | Folder | Symlink


def make_layer(cache: Cache, name: str, entries: Iterable[Entry]) -> Layer:
    blob = cache.put(archive(entries))
    return Layer(name, blob.path, blob.digest, blob.size)


def archive(entries: Iterable[Entry]) -> bytes:
    """`entries` sorted by path, owned by root and dated 1970.

    No parent is added: its entry would replace the mode, or the symlink, that a lower layer has.
    """
    named = {os.fsencode(entry.path).strip(b"/"): entry for entry in entries}
    return b"".join([*(b for name in sorted(named) for b in _blocks(name, named[name])), END])


def header(name: bytes, inode: Inode) -> bytes:
    """A ustar header, after a PAX one if something does not fit."""
    if inode.kind == DIRTYPE:
        name += b"/"
    records = [(XATTR + key, value) for key, value in inode.xattrs] if inode.xattrs else []
    prefix = b""
    if len(name) > 100:
        cut = name.find(b"/", len(name) - 101, -1)
        if 0 < cut <= 155:
            prefix, name = name[:cut], name[cut + 1 :]
        else:
            records.append((b"path", name))
    if len(inode.target) > 100:
        records.append((b"linkpath", inode.target))
    if inode.uid | inode.gid > _MAX_ID:
        records += [(b"uid", b"%d" % inode.uid), (b"gid", b"%d" % inode.gid)]
        inode = replace(inode, uid=0, gid=0)
    if inode.size | inode.mtime > _MAX_NUMBER:
        records += [(b"size", b"%d" % inode.size), (b"mtime", b"%d" % inode.mtime)]
        inode = replace(inode, size=0, mtime=0)
    block = _ustar(prefix, name, inode)
    return _pax(records) + block if records else block


def padding(size: int) -> bytes:
    return bytes(-size % BLOCK)


def _blocks(name: bytes, entry: Entry) -> Iterator[bytes]:
    match entry:
        case File(data=data, mode=mode):
            yield from (header(name, Inode(REGTYPE, mode, size=len(data))), data)
            yield padding(len(data))
        case Folder(mode=mode):
            yield header(name, Inode(DIRTYPE, mode))
        case Symlink(target=target):
            yield header(name, Inode(SYMTYPE, 0o777, target=os.fsencode(target)))


def _ustar(prefix: bytes, name: bytes, inode: Inode) -> bytes:
    numbers = (inode.mode, inode.uid, inode.gid, inode.size, inode.mtime)
    block = _USTAR.pack(
        name,
        b"%07o\0%07o\0%07o\0%011o\0%011o\0" % numbers,
        b"        ",
        inode.kind,
        inode.target,
        b"ustar\x0000",
        b"%07o\0%07o\0" % inode.device,
        prefix,
    )
    # Adler-32's low half is the sum of the bytes, and 256 of them cannot make it wrap.
    checksum = (adler32(block[:256], 0) & 0xFFFF) + (adler32(block[256:], 0) & 0xFFFF)
    return b"%b%06o\0%b" % (block[:148], checksum, block[155:])


def _pax(records: list[tuple[bytes, bytes]]) -> bytes:
    body = b"".join(_record(key, value) for key, value in records)
    block = _ustar(b"", b"PaxHeader", Inode(XHDTYPE, 0o644, size=len(body)))
    return block + body + padding(len(body))


def _record(key: bytes, value: bytes) -> bytes:
    """A record starts with its length, whose own digits count."""
    text = b" %b=%b\n" % (key, value)
    digits = len(str(len(text) + len(str(len(text)))))
    return b"%d%b" % (len(text) + digits, text)
