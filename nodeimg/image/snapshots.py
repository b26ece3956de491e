"""Dividing images into the root filesystems that a node links, so that none holds a file twice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from nodeimg.oci.flatten import chain_id
from nodeimg.support.node_paths import ADDONS

IMAGES = f"{ADDONS[1:]}/images"
# Fewer bytes than this do not repay a snapshot at every boot.
WORTH_A_SNAPSHOT = 2 << 20


@dataclass(frozen=True)
class Stack:
    """An image's layers. `title` is for messages, and `digests` and `sizes` are of their blobs."""

    title: str
    diff_ids: tuple[str, ...]
    digests: tuple[str, ...]
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Snapshot:
    """What the lowest `height` layers of a stack add to its parent snapshot, if it has one.

    `is_image` says that some image ends here.
    """

    stack: Stack
    height: int
    parent: Snapshot | None
    is_image: bool

    @property
    def diff_ids(self) -> tuple[str, ...]:
        return self.stack.diff_ids[: self.height]

    @property
    def below(self) -> int:
        return self.parent.height if self.parent else 0

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def size(self) -> int:
        return sum(self.stack.sizes[self.below : self.height])

    @property
    def folder(self) -> str:
        """Short, so that most paths still fit a plain tar header."""
        return chain_id(self.diff_ids).removeprefix("sha256:")[:20]

    @property
    def name(self) -> str:
        """Only one where an image ends goes by its chain ID.

        containerd would build a pulled image on such a snapshot, and a pod with its own user
        namespace cannot start from anything that has a link below it.
        """
        return chain_id(self.diff_ids) if self.is_image else f"shared-{self.folder}"


def divide(stacks: Sequence[Stack]) -> list[Snapshot]:
    """One for each distinct stack, and for the lower layers that some share. Parents first."""
    distinct: dict[tuple[str, ...], Stack] = {}
    for stack in stacks:
        distinct.setdefault(stack.diff_ids, stack)
    chains = {ids: list(accumulate(ids, lambda *two: chain_id(two))) for ids in distinct if ids}
    users = Counter(chain for listed in chains.values() for chain in listed)
    images = {listed[-1] for listed in chains.values()}
    snapshots: dict[str, Snapshot] = {}
    for ids, listed in chains.items():
        parent = None
        for height, chain in enumerate(listed, 1):
            if height < len(ids) and users[chain] == users[listed[height]]:
                continue
            snapshot = snapshots.get(chain) or Snapshot(
                distinct[ids], height, parent, chain in images
            )
            if snapshot.size >= WORTH_A_SNAPSHOT or height == len(ids):
                snapshots[chain] = snapshot
            if snapshot.size >= WORTH_A_SNAPSHOT:
                parent = snapshot
    return list(snapshots.values())


def listing(snapshots: Iterable[Snapshot]) -> bytes:
    """A line for each snapshot: its depth, name and folder, and its parent's name."""
    rows = (
        (
            str(snapshot.depth),
            snapshot.name,
            snapshot.folder,
            *([snapshot.parent.name] if snapshot.parent else []),
        )
        for snapshot in snapshots
    )
    return "".join(" ".join(row) + "\n" for row in rows).encode()
