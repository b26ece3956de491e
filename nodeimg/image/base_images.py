"""The base's own images, unpacked at build time like the addons'.

kind ships them as blobs in /var/lib/containerd. The engine copies /var for each node, and
containerd then unpacks them at each boot. Our layer holds their root filesystems, and an empty file
over each of their blobs, since a Dockerfile's ADD cannot remove one. Their names stay in
containerd's database as kind made it. Beside the snapshots, in /user/addons/images:

    base-snapshots   a line for each snapshot
    base-blobs       the digests of the emptied blobs, which containerd must forget
"""

from __future__ import annotations

import json
import os
import shutil
import tarfile
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tarfile import DIRTYPE, REGTYPE
from typing import Any

from nodeimg.image import basefs
from nodeimg.image.preload import PARENTS, Preloader, write_folders, write_snapshot
from nodeimg.image.snapshots import IMAGES, WORTH_A_SNAPSHOT, Stack, divide, listing
from nodeimg.oci.model import Image, Layer
from nodeimg.oci.tar import END, Inode, header, padding
from nodeimg.support.cache import BlobWriter
from nodeimg.support.memo import memo_key

_STORE = "/var/lib/containerd"
_BLOBS = f"{_STORE}/io.containerd.content.v1.content/blobs/sha256"
_LARGEST_DOCUMENT = 1 << 20
_CHUNK = 1 << 20


@dataclass
class _Store:
    """The blobs of one layer by digest, in a scratch folder, and the folders that lead to them."""

    blobs: dict[str, Path] = field(default_factory=dict)
    folders: dict[str, Inode] = field(default_factory=dict)


class BaseImages:
    """A base whose largest layer holds no such store keeps its images as they are."""

    def __init__(self, base: Image, work: Preloader) -> None:
        self._base, self._work = base, work
        self._at = max(range(len(base.layers)), key=lambda at: base.layers[at].size)
        self._key = memo_key("base-images", base.diff_ids)

    @staticmethod
    def may_be_in(base: Image) -> bool:
        return any(layer.size >= WORTH_A_SNAPSHOT for layer in base.layers)

    def start(self) -> Future[Layer]:
        """Not among the unpackers, so that the addons' images do not wait for this."""
        return self._work.pool.submit(self._layer)

    def lighter(self) -> Mapping[int, Callable[[], Layer]]:
        return {self._at: self._without_blobs}

    def _layer(self) -> Layer:
        blob = self._work.cache.memo(self._key, self._write_layer)
        return Layer("base-images", blob.path, blob.digest, blob.size)

    def _write_layer(self, writer: BlobWriter) -> None:
        cache, progress = self._work.cache, self._work.progress
        with cache.scratch() as scratch:
            with progress.task("Reading the base's own images"):
                store = self._read_store(scratch)
            stacks, emptied = _choose(store.blobs)
            # Each by itself: they share little, and a parent would cost every boot a step.
            snapshots = [snapshot for stack in stacks for snapshot in divide([stack])]
            write_folders(PARENTS, writer)
            for snapshot in snapshots:
                files = [store.blobs[digest] for digest in snapshot.stack.digests]
                write_snapshot(snapshot, files, writer, cache, progress)
        _write_file(f"{IMAGES}/base-snapshots", listing(snapshots), writer)
        _write_file(f"{IMAGES}/base-blobs", "".join(f"{d}\n" for d in emptied).encode(), writer)
        for path, inode in sorted(store.folders.items()) if emptied else ():
            writer.write(header(path[1:].encode(), inode))
        for digest in emptied:
            _write_file(_path_of(digest)[1:], b"", writer)
        writer.write(END)

    def _read_store(self, scratch: Path) -> _Store:
        """Empty if a later layer touches the store: its images may need any of the blobs."""
        store = _Store()
        for at in reversed(range(self._at, len(self._base.layers))):
            for path, inode, content in basefs.entries(self._base, at, self._work.blob):
                if at > self._at:
                    if f"{path}/".replace("/.wh.", "/").startswith(f"{_STORE}/"):
                        return _Store()
                elif inode.kind == DIRTYPE and f"{_BLOBS}/".startswith(f"{path}/"):
                    store.folders[path] = inode
                elif content and path.rpartition("/")[0] == _BLOBS:
                    file = scratch / str(len(store.blobs))
                    with file.open("wb") as copy:
                        shutil.copyfileobj(content, copy, _CHUNK)
                    store.blobs[f"sha256:{path.rpartition('/')[2]}"] = file
        return store

    def _without_blobs(self) -> Layer:
        def write(writer: BlobWriter) -> None:
            emptied = {_path_of(digest) for digest in _emptied_by(self._layer())}
            with self._work.progress.task("Taking the base's own images out of its layer"):
                for path, inode, content in basefs.entries(self._base, self._at, self._work.blob):
                    if path not in emptied:
                        writer.write(header(os.fsencode(path[1:] or "."), inode))
                        while content and (chunk := content.read(_CHUNK)):
                            writer.write(chunk)
                        writer.write(padding(inode.size))
            writer.write(END)

        blob = self._work.cache.memo((*self._key, "lighter"), write)
        return Layer("base-lighter", blob.path, blob.digest, blob.size)


def _choose(blobs: Mapping[str, Path]) -> tuple[list[Stack], list[str]]:
    """The images to unpack, and the blobs that only they need.

    A small image stays as it is. That keeps the sandbox image unlinked, as any pod with a user
    namespace of its own needs it to be.
    """
    stacks: dict[tuple[str, ...], Stack] = {}
    unpacked: set[str] = set()
    needed: set[str] = set()
    for digests, diff_ids in _manifests(blobs):
        sizes = tuple(blobs[digest].stat().st_size for digest in digests if digest in blobs)
        if len(sizes) == len(digests) == len(diff_ids) and sum(sizes) >= WORTH_A_SNAPSHOT:
            stacks.setdefault(diff_ids, Stack("an image of the base", diff_ids, digests, sizes))
            unpacked.update(digests)
        else:
            needed.update(digests)
    return list(stacks.values()), sorted(unpacked - needed)


def _manifests(blobs: Mapping[str, Path]) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Each manifest's layers and diff IDs. One for another platform may lack its config."""
    for digest in sorted(blobs):
        with suppress(KeyError, TypeError):
            manifest = _document(blobs[digest])
            layers = tuple(str(layer["digest"]) for layer in manifest["layers"])
            diff_ids: tuple[str, ...] = ()
            with suppress(KeyError, TypeError):
                diff_ids = tuple(
                    _document(blobs[manifest["config"]["digest"]])["rootfs"]["diff_ids"]
                )
            yield layers, diff_ids


def _document(file: Path) -> Any:
    with suppress(ValueError):
        if file.stat().st_size <= _LARGEST_DOCUMENT:
            return json.loads(file.read_bytes())
    return None


def _emptied_by(layer: Layer) -> Collection[str]:
    with tarfile.open(layer.path) as archive:
        listed = archive.extractfile(f"{IMAGES}/base-blobs")
        return listed.read().decode().split() if listed else ()


def _path_of(digest: str) -> str:
    return f"{_BLOBS}/{digest.removeprefix('sha256:')}"


def _write_file(name: str, data: bytes, writer: BlobWriter) -> None:
    entry = header(name.encode(), Inode(REGTYPE, 0o444, size=len(data)))
    writer.write(entry + data + padding(len(data)))
