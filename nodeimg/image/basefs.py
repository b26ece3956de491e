"""What lies in the base's filesystem. Reading it takes its layers, so the answers are cached."""

from __future__ import annotations

import os
import re
import tarfile
from collections.abc import Iterator
from typing import IO, Literal, NamedTuple

from nodeimg.image.model import BlobSource
from nodeimg.oci.compress import open_layer
from nodeimg.oci.model import Image
from nodeimg.oci.rootfs import RootFilesystem
from nodeimg.oci.tar import XATTR, Inode
from nodeimg.oci.untar import BadLayer, open_stream
from nodeimg.support.context import Context
from nodeimg.support.errors import Unavailable
from nodeimg.support.memo import memo_key


class BasePath(NamedTuple):
    kind: Literal["folder", "symlink", "file"]
    mode: int = 0o755
    uid: int = 0
    gid: int = 0
    target: str = ""


def kubernetes_version(base: Image, blob: BlobSource, ctx: Context) -> str | None:
    """What /kind/version says, as in 1.34.3."""
    key = memo_key("kind-version", base.diff_ids)
    if (text := ctx.cache.recall(key)) is None:
        with ctx.progress.task("Reading the base's Kubernetes version"):
            text = _read_version_file(base, blob)
        ctx.cache.remember(key, text)
    found = re.match(r"v?(\d+\.\d+\.\d+)", text)
    return found[1] if found else None


def paths(base: Image, blob: BlobSource, ctx: Context) -> dict[str, BasePath]:
    """Everything in the base, by absolute path."""
    key = memo_key("base-paths", base.diff_ids)
    if (listing := ctx.cache.recall(key)) is None:
        with ctx.progress.task("Listing the base's files"):
            listing = _list(base, blob)
        ctx.cache.remember(key, listing)
    return {path: BasePath(*fields) for path, fields in listing.items()}


def entries(
    base: Image, at: int, blob: BlobSource
) -> Iterator[tuple[str, Inode, IO[bytes] | None]]:
    """Each absolute path in one layer. A file's content can be read until the next is taken."""
    layer = base.layers[at]
    try:
        with (
            open_layer(blob(base, layer)) as stream,
            open_stream(stream) as archive,
        ):
            for member in archive:
                content = archive.extractfile(member) if member.isfile() else None
                yield os.path.normpath(f"/{member.name.lstrip('/')}"), _inode(member), content
    except (tarfile.TarError, BadLayer, EOFError) as error:
        raise Unavailable(f"layer {layer.digest} of {base.reference} is broken: {error}") from error


def _read_version_file(base: Image, blob: BlobSource) -> str:
    for at in reversed(range(len(base.layers))):
        for path, _, content in entries(base, at, blob):
            if path == "/kind/version" and content:
                return content.read(100).decode(errors="replace")
    return ""


def _list(base: Image, blob: BlobSource) -> dict[str, BasePath]:
    root = RootFilesystem()
    for at in range(len(base.layers)):
        root.add_layer((os.fsencode(path), inode) for path, inode, _ in entries(base, at, blob))
    return {os.fsdecode(path): _describe(inode) for path, inode in root.walk()}


def _inode(member: tarfile.TarInfo) -> Inode:
    records = ((os.fsencode(key), os.fsencode(value)) for key, value in member.pax_headers.items())
    return Inode(
        tarfile.REGTYPE if member.isfile() else member.type,
        member.mode & 0o7777,
        member.uid,
        member.gid,
        int(member.mtime),
        member.size if member.isfile() else 0,
        os.fsencode(member.linkname),
        (member.devmajor, member.devminor),
        tuple((key.removeprefix(XATTR), value) for key, value in records if key.startswith(XATTR)),
    )


def _describe(inode: Inode) -> BasePath:
    if inode.kind == tarfile.SYMTYPE:
        return BasePath("symlink", target=os.fsdecode(inode.target))
    kind: Literal["folder", "file"] = "folder" if inode.kind == tarfile.DIRTYPE else "file"
    return BasePath(kind, inode.mode, inode.uid, inode.gid)
