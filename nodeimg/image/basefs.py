"""What lies in the base's filesystem. Reading it takes its layers, so the answers are cached."""

from __future__ import annotations

import os
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from nodeimg.image.model import BlobSource
from nodeimg.oci.compress import open_layer
from nodeimg.oci.model import Descriptor, Image
from nodeimg.oci.rootfs import RootFilesystem
from nodeimg.oci.tar import Inode
from nodeimg.oci.untar import BadLayer
from nodeimg.support.context import Context
from nodeimg.support.errors import Unavailable


class BasePath(NamedTuple):
    kind: Literal["folder", "symlink", "file"]
    mode: int = 0o755
    uid: int = 0
    gid: int = 0
    target: str = ""


def kubernetes_version(base: Image, blob: BlobSource, ctx: Context) -> str | None:
    """What /kind/version says, as in 1.34.3."""
    key = ("kind-version", base.diff_ids)
    if (text := ctx.cache.recall(key)) is None:
        with ctx.progress.task("Reading the base's Kubernetes version"):
            text = _read_version_file(base, blob)
        ctx.cache.remember(key, text)
    found = re.match(r"v?(\d+\.\d+\.\d+)", text)
    return found[1] if found else None


def paths(base: Image, blob: BlobSource, ctx: Context) -> dict[str, BasePath]:
    """Everything in the base, by absolute path."""
    key = ("base-paths", base.diff_ids)
    if (listing := ctx.cache.recall(key)) is None:
        with ctx.progress.task("Listing the base's files"):
            listing = _list(base, blob)
        ctx.cache.remember(key, listing)
    return {path: BasePath(*fields) for path, fields in listing.items()}


def _read_version_file(base: Image, blob: BlobSource) -> str:
    for layer in reversed(base.layers):
        with _open(base, layer, blob) as archive:
            for member in archive:
                wanted = member.isfile() and os.path.normpath(f"/{member.name}") == "/kind/version"
                if wanted and (content := archive.extractfile(member)):
                    return content.read(100).decode(errors="replace")
    return ""


def _list(base: Image, blob: BlobSource) -> dict[str, BasePath]:
    root = RootFilesystem()
    for layer in base.layers:
        with _open(base, layer, blob) as archive:
            root.add_layer((os.fsencode(member.name), _inode(member)) for member in archive)
    return {os.fsdecode(path): _describe(inode) for path, inode in root.walk()}


def _inode(member: tarfile.TarInfo) -> Inode:
    target, device = os.fsencode(member.linkname), (member.devmajor, member.devminor)
    mode = member.mode & 0o7777
    return Inode(member.type, mode, member.uid, member.gid, target=target, device=device)


def _describe(inode: Inode) -> BasePath:
    if inode.kind == tarfile.SYMTYPE:
        return BasePath("symlink", target=os.fsdecode(inode.target))
    kind: Literal["folder", "file"] = "folder" if inode.kind == tarfile.DIRTYPE else "file"
    return BasePath(kind, inode.mode, inode.uid, inode.gid)


@contextmanager
def _open(base: Image, layer: Descriptor, blob: BlobSource) -> Iterator[tarfile.TarFile]:
    try:
        with (
            open_layer(blob(base, layer)) as stream,
            tarfile.open(fileobj=stream, mode="r|") as archive,
        ):
            yield archive
    except (tarfile.TarError, BadLayer, EOFError) as error:
        raise Unavailable(f"layer {layer.digest} of {base.reference} is broken: {error}") from error
