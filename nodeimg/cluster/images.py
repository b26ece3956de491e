"""Sending images to running nodes: to all side by side, and only the layers that each lacks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from nodeimg.cluster.node import Node
from nodeimg.image.model import BlobSource
from nodeimg.image.preload_records import layout, record_names, record_target
from nodeimg.oci.flatten import chain_id
from nodeimg.oci.layout import tar_stream
from nodeimg.oci.model import Descriptor, Image
from nodeimg.support.progress import Progress
from nodeimg.support.resources import node_script
from nodeimg.support.tools import Stdin

_DOWNLOADS = 8

Holdings = Mapping[Node, Mapping[str, str]]
"""For each node, the digest that each image name stands for."""


@dataclass(frozen=True)
class Shipment:
    """`lacking` are the images that each node does not hold under their names.

    `stale` are the names that stand for another image on some node.
    """

    lacking: Mapping[Node, Sequence[Image]]
    stale: frozenset[str]

    @property
    def names(self) -> tuple[str, ...]:
        images = (image for images in self.lacking.values() for image in images)
        return tuple(sorted({image.reference.brief for image in images}))


def holdings(node: Node) -> dict[str, str]:
    rows = map(str.split, node.output("ctr", "-n", "k8s.io", "images", "ls").splitlines()[1:])
    return {name: digest for name, _, digest, *_ in rows}


def plan_shipment(held: Holdings, images: Sequence[Image]) -> Shipment:
    wanted = [(image, record_names([image]), record_target(image).digest) for image in images]
    lacking: dict[Node, list[Image]] = {}
    stale: set[str] = set()
    for node, digests in held.items():
        for image, names, digest in wanted:
            if wrong := [name for name in names if digests.get(name) != digest]:
                lacking.setdefault(node, []).append(image)
                stale.update(name for name in wrong if name in digests)
    return Shipment(lacking, frozenset(stale))


def send(shipment: Shipment, blob: BlobSource, progress: Progress) -> int:
    """Gives the bytes of layers that went to all nodes together."""
    if not shipment.lacking:
        return 0
    downloads, senders = ThreadPoolExecutor(_DOWNLOADS), ThreadPoolExecutor(len(shipment.lacking))

    def send_to(node: Node, images: Sequence[Image]) -> int:
        snapshotter, *snapshots = _receive(node, "list").decode().split()
        needed = {layer: image for image in images for layer in _missing(image, set(snapshots))}
        files = downloads.map(blob, needed.values(), needed)
        layers = list(zip(needed, files, strict=True))
        size = sum(layer.size for layer in needed)
        with progress.task(f"Sending images to {node.name}", size) as advance:
            _import(node, snapshotter, images, layers, advance)
        return size

    try:
        return sum(senders.map(send_to, shipment.lacking.keys(), shipment.lacking.values()))
    finally:
        for pool in (downloads, senders):
            pool.shutdown(wait=False, cancel_futures=True)


def _missing(image: Image, snapshots: Collection[str]) -> Sequence[Descriptor]:
    """containerd unpacks from the first layer on, and skips those that it has a snapshot of."""
    chains = (chain_id(image.diff_ids[: top + 1]) for top in range(len(image.diff_ids)))
    return image.layers[len(list(takewhile(snapshots.__contains__, chains))) :]


def _import(
    node: Node,
    snapshotter: str,
    images: Sequence[Image],
    layers: Sequence[tuple[Descriptor, Path]],
    advance: Callable[[int], None],
) -> None:
    ids = {image.config.descriptor.digest for image in images}
    archive = tar_stream(layout(images, layers), advance)
    _receive(node, "import", snapshotter, str(images[0].platform), *ids, stdin=archive)


def _receive(node: Node, *arguments: str, stdin: Stdin = None) -> bytes:
    """The script travels with the call, since the node may come from a plain kindest/node."""
    script = node_script("lib/snapshotter.bash", "remote/receive-images")
    return node.run("bash", "-c", script, "receive-images", *arguments, stdin=stdin)
