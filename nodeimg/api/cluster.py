"""A running kind cluster."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nodeimg.api.results import Applied, Learned, Verdict
from nodeimg.api.waiting import Wishes, wait
from nodeimg.cluster import kind
from nodeimg.cluster.node import find_first_node, find_nodes
from nodeimg.support.errors import Unavailable, UsageError
from nodeimg.support.progress import Progress
from nodeimg.support.spelling import several

if TYPE_CHECKING:
    from nodeimg.api.run import Settings


class Cluster:
    """`Cluster(name)` is any kind cluster. One from a Project can also `apply` and `learn`.

    `applied` tells what the `up` that gave it did.
    """

    def __init__(self, name: str = "kind", *, progress: Progress | None = None) -> None:
        self.name = name
        self.applied: Applied | None = None
        self._progress = progress or Progress()
        self._settings: Settings | None = None
        self._inputs: Mapping[str, str] = {}

    @classmethod
    def _of_project(cls, name: str, settings: Settings, inputs: Mapping[str, str]) -> Cluster:
        cluster = cls(name, progress=settings.progress)
        cluster._settings, cluster._inputs = settings, inputs
        return cluster

    def __repr__(self) -> str:
        return f"Cluster({self.name!r})"

    @cached_property
    def kubeconfig(self) -> Path:
        """A file that holds this cluster alone, until `delete`."""
        return kind.write_own_kubeconfig(self.name)

    def wait(self, timeout: float | None = None) -> Verdict:
        """Returns once the addons work. Else raises a Failure whose `result` is the verdict."""
        return wait(find_first_node(self.name), timeout, self._progress)

    def apply(
        self,
        addons: Sequence[str] = (),
        *,
        start: Sequence[str] = (),
        inputs: Mapping[str, str] | None = None,
        dry_run: bool = False,
        timeout: float | None = None,
        logs: str | os.PathLike[str] | None = None,
    ) -> Applied:
        """Brings the cluster to the addons file, or only these addons of it, and waits."""
        from nodeimg.api.deploying import apply

        given = {**self._inputs, **(inputs or {})}
        wishes = Wishes(several(start), given, timeout, None if logs is None else Path(logs))
        return apply(self._project("apply"), self.name, several(addons), wishes, dry_run)

    def learn(self) -> Learned:
        """Adds the images that the nodes had to pull to `images.extra` in the addons file."""
        from nodeimg.api.trying import learn

        return learn(self._project("learn"), find_nodes(self.name))

    def export_logs(self, folder: str | os.PathLike[str]) -> Path:
        """Writes what `kind export logs` collects, nodeimg's logs included. Gives the folder."""
        find_nodes(self.name)
        if not kind.export_logs(self.name, Path(folder)):
            raise Unavailable(f"kind wrote no logs of {self.name} to {folder}")
        return Path(folder)

    def delete(self) -> bool:
        """Whether there was such a cluster."""
        vars(self).pop("kubeconfig", None)
        return kind.delete(self.name, None)

    def _project(self, job: str) -> Settings:
        if self._settings is None:
            raise UsageError(f"{job} needs an addons file", "Use Project(…).cluster(name).")
        return self._settings
