"""An addons file, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from nodeimg.api import building
from nodeimg.api.results import BuiltImage, LockUpdate, Rendering, Starter, Trial, Validation
from nodeimg.api.run import Settings
from nodeimg.support.progress import Progress, Redacting
from nodeimg.support.spelling import several

if TYPE_CHECKING:
    from nodeimg.api.cluster import Cluster

PathLike = str | os.PathLike[str]


class Project:
    """Each call reads the files anew, so one Project serves any number of calls and threads.

    `vars` gives `${vars.NAME}` its value, and `images` replaces images as `images.replace` does.
    Where a method takes `tags`, one that names a Kubernetes version picks the base.
    """

    def __init__(
        self,
        addons: PathLike = "addons.yaml",
        *,
        base: str | None = None,
        vars: Mapping[str, Any] | None = None,
        images: Mapping[str, str] | None = None,
        locked: bool = False,
        offline: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self._settings = Settings(
            addons=os.fspath(addons),
            base=base,
            vars=dict(vars or {}),
            images=dict(images or {}),
            locked=locked,
            offline=offline,
            progress=Redacting(progress or Progress()),
        )

    def init(self, addons: Sequence[str] = (), *, kind_config: bool = False) -> Starter:
        """Writes the addons file, with these addons of the catalog."""
        from nodeimg.api.starting import init

        return init(self._settings, several(addons), kind_config)

    def validate(self, tags: Sequence[str] = ()) -> Validation:
        """Faults in the input are in the result. Raises only if a server or a tool fails."""
        return building.validate(self._settings, several(tags))

    def lock(
        self,
        tags: Sequence[str] = (),
        *,
        update: bool | Collection[str] = False,
        prune: bool = False,
    ) -> LockUpdate:
        """`update` moves all pins, or those that it names. `prune` drops the unused ones."""
        moved = (update or None) if isinstance(update, bool) else several(update)
        return building.lock(self._settings, several(tags), moved, prune)

    def render(
        self, folder: PathLike, tags: Sequence[str] = (), *, platform: str | None = None
    ) -> Rendering:
        """Writes the Dockerfile and its context."""
        return building.render(self._settings, several(tags), Path(folder), platform)

    def build(
        self,
        tags: Sequence[str],
        *,
        push: bool = False,
        output: PathLike | None = None,
        platforms: Sequence[str] = (),
        compression: Literal["gzip", "zstd"] | None = None,
    ) -> BuiltImage:
        """Builds into the engine, or with `push` or `output` into registries or an archive."""
        archive = _path(output)
        return building.build(
            self._settings, several(tags), push, archive, several(platforms), compression
        )

    def up(
        self,
        name: str | None = None,
        *,
        config: PathLike | None = None,
        from_image: str | None = None,
        tags: Sequence[str] = (),
        start: Sequence[str] = (),
        inputs: Mapping[str, str] | None = None,
        timeout: float | None = None,
        logs: PathLike | None = None,
        use_context: bool = False,
    ) -> Cluster:
        """Creates the cluster if it is missing, else applies the addons to it; then waits.

        `start` names manual addons. `logs` is a folder for the logs of a failure. Only with
        `use_context` does the user's own kubeconfig get the cluster, as its current context.
        """
        from nodeimg.api.cluster import Cluster
        from nodeimg.api.deploying import up
        from nodeimg.api.waiting import Wishes

        wishes = Wishes(several(start), dict(inputs or {}), timeout, _path(logs))
        applied = up(
            self._settings, name, _path(config), from_image, several(tags), wishes, use_context
        )
        cluster = Cluster._of_project(applied.cluster, self._settings, wishes.inputs)
        cluster.applied = applied
        return cluster

    def cluster(self, name: str | None = None, *, config: PathLike | None = None) -> Cluster:
        """The cluster that `up` means by these, whoever created it."""
        from nodeimg.api.cluster import Cluster
        from nodeimg.cluster.kind import cluster_name, find_config

        found = find_config(_path(config), self._settings.folder)
        return Cluster._of_project(cluster_name(name, found), self._settings, {})

    def test(
        self,
        command: Sequence[str] = (),
        *,
        image: str | None = None,
        config: PathLike | None = None,
        from_image: str | None = None,
        tags: Sequence[str] = (),
        start: Sequence[str] = (),
        inputs: Mapping[str, str] | None = None,
        timeout: float | None = None,
        logs: PathLike | None = None,
        learn: bool = False,
        stdout: int | IO[Any] | None = None,
    ) -> Trial:
        """Boots the project, or `image` as it is, in a throwaway cluster, and runs `command`.

        Raises if the cluster fails. A command that fails shows in the result.
        """
        from nodeimg.api.trying import Subject, test
        from nodeimg.api.waiting import Wishes

        subject = Subject(image, from_image, several(tags), _path(config))
        wishes = Wishes(several(start), dict(inputs or {}), timeout, _path(logs))
        return test(self._settings, subject, wishes, several(command), learn, stdout)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
