"""The layers that preload images: unpacked root filesystems, then what registers them at boot.

Under /user/addons/images, which node/bin/preload reads:

    <id>/fs/       a root filesystem
    snapshots      a line for each: its chain ID and its <id>
    records.tar    an OCI layout of every name, manifest and config, with no layer
    platform       the platform to import that for
    probe/fs/      a one-file root filesystem, to try linking on
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from functools import cache as once
from pathlib import Path
from tarfile import DIRTYPE

from nodeimg.image.model import BlobSource, finished
from nodeimg.image.preload_records import layout
from nodeimg.oci.flatten import chain_id, flatten
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Image, Layer
from nodeimg.oci.tar import END, File, Folder, Inode, header, make_layer
from nodeimg.oci.untar import BadLayer
from nodeimg.support.cache import BlobWriter, Cache, Key, digest_of
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.resources import PACKAGE

IMAGES = "user/addons/images"
_PARENTS = ("user", "user/addons", IMAGES)
_CODE = ("image/preload.py", "oci/flatten.py", "oci/rootfs.py", "oci/tar.py", "oci/untar.py")

_Downloads = Sequence[tuple[Image, Sequence[Future[Path]]]]


def preload_layers(
    images: Sequence[Image],
    blob: BlobSource,
    cache: Cache,
    pool: Executor,
    unpackers: Executor,
    progress: Progress,
    max_layers: int,
) -> tuple[Future[Layer], ...]:
    """A layer for each distinct root filesystem, then one of metadata: `max_layers` at most.

    `pool` downloads, and `unpackers` flatten, both in the order of `images`.
    """
    if not images:
        return ()
    by_chain: dict[str, Image] = {}
    for image in images:
        if image.layers:
            by_chain.setdefault(chain_id(image.diff_ids), image)
    layers = [
        _start_layer(group, blob, cache, pool, unpackers, progress)
        for group in _grouped(list(by_chain.values()), max(1, max_layers - 1))
    ]
    return (*layers, finished(_metadata_layer(images, by_chain, cache)))


def _grouped(images: Sequence[Image], count: int) -> list[list[Image]]:
    """At most `count` groups, made by joining the smallest, so that large images stay alone."""
    groups = [(_download_size(image), [at]) for at, image in enumerate(images)]
    while len(groups) > count:
        (size, members), (other_size, others), *groups = sorted(groups)
        groups.append((size + other_size, sorted(members + others)))
    return [[images[at] for at in members] for members in sorted(group[1] for group in groups)]


def _start_layer(
    group: Sequence[Image],
    blob: BlobSource,
    cache: Cache,
    pool: Executor,
    unpackers: Executor,
    progress: Progress,
) -> Future[Layer]:
    name = f"image-{_id(group[0])}"
    # Diff IDs are checked while flattening, so they alone say what the layer holds.
    key: Key = ("flattened", _code_digest(), *(image.diff_ids for image in group))
    if (digest := cache.recall(key)) and (cached := cache.get(digest)):
        return finished(Layer(name, cached.path, cached.digest, cached.size))
    downloads = [(image, [pool.submit(blob, image, d) for d in image.layers]) for image in group]

    def make() -> Layer:
        made = cache.memo(key, lambda writer: _write_layer(downloads, writer, cache, progress))
        return Layer(name, made.path, made.digest, made.size)

    return unpackers.submit(make)


@once
def _code_digest() -> str:
    """Of the code that decides a flattened layer's bytes, so that a fix reaches cached ones."""
    return digest_of(b"".join((PACKAGE / name).read_bytes() for name in _CODE))


def _write_layer(
    downloads: _Downloads, writer: BlobWriter, cache: Cache, progress: Progress
) -> None:
    for parent in _PARENTS:
        writer.write(header(parent.encode(), Inode(DIRTYPE, 0o755)))
    for image, files in downloads:
        home = f"{IMAGES}/{_id(image)}".encode()
        # As in containerd's own store, only root may reach an image's setuid files and devices.
        writer.write(header(home, Inode(DIRTYPE, 0o700)))
        layers = zip((file.result() for file in files), image.diff_ids, strict=True)
        title = f"Unpacking {image.reference.brief}"
        with cache.scratch() as scratch, progress.task(title, _download_size(image)) as advance:
            try:
                for chunk in flatten(layers, home + b"/fs", scratch / "spool", advance):
                    writer.write(chunk)
            except BadLayer as error:
                raise NodeimgError(
                    f"cannot unpack {image.reference.brief}: {error}",
                    "Rebuild that image, or list it under images.skip.",
                ) from error
    writer.write(END)


def _metadata_layer(images: Sequence[Image], by_chain: dict[str, Image], cache: Cache) -> Layer:
    snapshots = "".join(f"{chain} {_id(image)}\n" for chain, image in by_chain.items())
    entries: list[File | Folder] = [
        *map(Folder, (*_PARENTS, f"{IMAGES}/probe", f"{IMAGES}/probe/fs")),
        File(f"{IMAGES}/probe/fs/text", b"linked\n"),
        File(f"{IMAGES}/snapshots", snapshots.encode()),
        File(f"{IMAGES}/records.tar", b"".join(tar_stream(layout(images)))),
        File(f"{IMAGES}/platform", f"linux/{images[0].platform.architecture}\n".encode()),
    ]
    return make_layer(cache, "image-records", entries)


def _id(image: Image) -> str:
    """Short, so that most paths still fit a plain tar header."""
    return chain_id(image.diff_ids).removeprefix("sha256:")[:20]


def _download_size(image: Image) -> int:
    return sum(layer.size for layer in image.layers)
