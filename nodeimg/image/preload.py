"""The layers that preload images: unpacked root filesystems, then what registers them at boot.

Under /user/addons/images, which node/bin/preload reads:

    <id>/fs/            a root filesystem, or what one adds to its parent's
    <id>/fs.removed     what it takes away from its parent's, if anything
    snapshots           a line for each snapshot
    records.tar         an OCI layout of the linked images' names, manifests and configs
    packed/             an OCI layout, layers included, of the images that containerd must unpack
    names, platform     the names in both layouts, and the platform to import them for
    probe/fs/           a one-file root filesystem, to try linking on

base_images.py adds the base's own.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path
from tarfile import DIRTYPE

from nodeimg.image.model import BlobSource, finished
from nodeimg.image.preload_records import layout, record_names
from nodeimg.image.snapshots import IMAGES, Snapshot, Stack, divide, listing
from nodeimg.oci.flatten import flatten
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Image, Layer, Platform
from nodeimg.oci.tar import END, File, Folder, Inode, header, make_layer
from nodeimg.oci.untar import BadLayer
from nodeimg.support.cache import BlobWriter, Cache, Key
from nodeimg.support.errors import NodeimgError
from nodeimg.support.memo import memo_key
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference

PARENTS = ("user", "user/addons", IMAGES)
# A rootless engine has this many IDs beside its own, unless its user was given more.
_ROOTLESS_IDS = 65535


@dataclass(frozen=True)
class Preloader:
    """`pool` downloads, and `unpackers` write layers, both in the order that they were asked."""

    blob: BlobSource
    cache: Cache
    pool: Executor
    unpackers: Executor
    progress: Progress

    def layers(
        self,
        images: Sequence[Image],
        platform: Platform,
        max_layers: int,
        keep_packed: Collection[Reference] = (),
    ) -> list[Future[Layer]]:
        """A layer for each snapshot, one for packed images, and one of records, up to `max_layers`.

        An image that another is built on stays packed with it, or containerd would use its link.
        """
        tops = [image.diff_ids for image in images if image.reference in keep_packed]
        packed = [i for i in images if any(top[: len(i.diff_ids)] == i.diff_ids for top in tops)]
        linked = [image for image in images if image not in packed]
        sources = {_stack(image): image for image in linked}
        snapshots = divide(list(sources))
        groups = _grouped(snapshots, max(1, max_layers - 1 - bool(packed)))
        layers = [self._snapshots_layer(group, sources) for group in groups]
        layers += [self._packed_layer(packed)] if packed else []
        names = "".join(f"{name}\n" for name in record_names(images))
        entries: list[File | Folder] = [
            *map(Folder, (*PARENTS, f"{IMAGES}/probe", f"{IMAGES}/probe/fs")),
            File(f"{IMAGES}/probe/fs/text", b"linked\n"),
            File(f"{IMAGES}/snapshots", listing(snapshots)),
            File(f"{IMAGES}/names", names.encode()),
            File(f"{IMAGES}/platform", f"linux/{platform.architecture}\n".encode()),
        ]
        if linked:
            entries.append(File(f"{IMAGES}/records.tar", b"".join(tar_stream(layout(linked)))))
        return [*layers, finished(make_layer(self.cache, "image-records", entries))]

    def _snapshots_layer(
        self, snapshots: Sequence[Snapshot], sources: dict[Stack, Image]
    ) -> Future[Layer]:
        name = f"image-{snapshots[0].folder}"
        # Diff IDs are checked while flattening, so they alone say what the layer holds.
        key = memo_key("flattened", [(snapshot.diff_ids, snapshot.below) for snapshot in snapshots])
        owners_key = (*key, "owners")
        if cached := self._cached(name, key):
            self._warn_of_owners(snapshots, self.cache.recall(owners_key))
            return cached
        downloads = [
            self._download(sources[snapshot.stack], snapshot.height) for snapshot in snapshots
        ]

        def write(writer: BlobWriter) -> None:
            write_folders(PARENTS, writer)
            owners = [
                write_snapshot(
                    snapshot, (file.result() for file in files), writer, self.cache, self.progress
                )
                for snapshot, files in zip(snapshots, downloads, strict=True)
            ]
            writer.write(END)
            self.cache.remember(owners_key, owners)
            self._warn_of_owners(snapshots, owners)

        return self._make(name, key, write)

    def _packed_layer(self, images: Sequence[Image]) -> Future[Layer]:
        name, home = "images-packed", f"{IMAGES}/packed"
        key = memo_key(name, layout(images))
        if cached := self._cached(name, key):
            return cached
        downloads = {
            layer: file
            for image in images
            for layer, file in zip(image.layers, self._download(image), strict=True)
        }

        def write(writer: BlobWriter) -> None:
            files = layout(images, [(layer, file.result()) for layer, file in downloads.items()])
            write_folders((*PARENTS, home, f"{home}/blobs", f"{home}/blobs/sha256"), writer)
            for chunk in tar_stream({f"{home}/{path}": file for path, file in files.items()}):
                writer.write(chunk)

        return self._make(name, key, write)

    def _download(self, image: Image, height: int | None = None) -> list[Future[Path]]:
        return [self.pool.submit(self.blob, image, layer) for layer in image.layers[:height]]

    def _cached(self, name: str, key: Key) -> Future[Layer] | None:
        blob = (digest := self.cache.recall(key)) and self.cache.get(digest)
        return finished(Layer(name, blob.path, blob.digest, blob.size)) if blob else None

    def _make(self, name: str, key: Key, write: Callable[[BlobWriter], None]) -> Future[Layer]:
        def make() -> Layer:
            blob = self.cache.memo(key, write)
            return Layer(name, blob.path, blob.digest, blob.size)

        return self.unpackers.submit(make)

    def _warn_of_owners(self, snapshots: Sequence[Snapshot], owners: Sequence[int] | None) -> None:
        for snapshot, owner in zip(snapshots, owners or (), strict=False):
            if owner > _ROOTLESS_IDS:
                self.progress.warn(
                    f"{snapshot.stack.title} has a file with the user or group ID {owner}, so a "
                    f"rootless engine, whose IDs end at {_ROOTLESS_IDS}, cannot load the node "
                    "image. For such engines, list that image under images.skip."
                )


def write_folders(paths: Iterable[str], writer: BlobWriter) -> None:
    for path in paths:
        writer.write(header(path.encode(), Inode(DIRTYPE, 0o755)))


def write_snapshot(
    snapshot: Snapshot, files: Iterable[Path], writer: BlobWriter, cache: Cache, progress: Progress
) -> int:
    """From the files of all the snapshot's layers. Gives the highest user or group ID in it."""
    home, owners = f"{IMAGES}/{snapshot.folder}".encode(), [0]
    # As in containerd's own store, only root may reach an image's setuid files and devices.
    writer.write(header(home, Inode(DIRTYPE, 0o700)))
    layers, size = (
        zip(files, snapshot.diff_ids, strict=True),
        sum(snapshot.stack.sizes[: snapshot.height]),
    )
    with (
        cache.scratch() as scratch,
        progress.task(f"Unpacking {snapshot.stack.title}", size) as advance,
    ):
        chunks = flatten(
            layers,
            home + b"/fs",
            scratch / "spool",
            advance,
            below=snapshot.below,
            owned_by=owners.append,
        )
        try:
            for chunk in chunks:
                writer.write(chunk)
        except BadLayer as error:
            raise NodeimgError(
                f"cannot unpack {snapshot.stack.title}: {error}",
                "Rebuild that image, or list it under images.skip.",
            ) from error
    return max(owners)


def _stack(image: Image) -> Stack:
    digests = tuple(layer.digest for layer in image.layers)
    sizes = tuple(layer.size for layer in image.layers)
    return Stack(image.reference.brief, image.diff_ids, digests, sizes)


def _grouped(snapshots: Sequence[Snapshot], count: int) -> list[list[Snapshot]]:
    """At most `count` groups, made by joining the smallest, so that large snapshots stay alone."""
    groups = [(snapshot.size, [at]) for at, snapshot in enumerate(snapshots)]
    while len(groups) > count:
        (size, members), (other_size, others), *groups = sorted(groups)
        groups.append((size + other_size, sorted(members + others)))
    return [[snapshots[at] for at in members] for members in sorted(group[1] for group in groups)]
