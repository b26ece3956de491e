"""An addons file, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from nodeimg.api import building
from nodeimg.api.results import BuiltImage, LockUpdate, Rendering, Starter, Validation
from nodeimg.api.run import Settings
from nodeimg.support.progress import Progress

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
            progress=progress or Progress(),
        )

    def init(self, addons: Sequence[str] = (), *, kind_config: bool = False) -> Starter:
        """Writes the addons file, with these addons of the catalog."""
        from nodeimg.api.starting import init

        return init(self._settings, _several(addons), kind_config)

    def validate(self, tags: Sequence[str] = ()) -> Validation:
        """Faults in the input are in the result. Raises only if a server or a tool fails."""
        return building.validate(self._settings, _several(tags))

    def lock(
        self,
        tags: Sequence[str] = (),
        *,
        update: bool | Collection[str] = False,
        prune: bool = False,
    ) -> LockUpdate:
        """`update` moves all pins, or those that it names. `prune` drops the unused ones."""
        moved = (update or None) if isinstance(update, bool) else _several(update)
        return building.lock(self._settings, _several(tags), moved, prune)

    def render(
        self, folder: PathLike, tags: Sequence[str] = (), *, platform: str | None = None
    ) -> Rendering:
        """Writes the Dockerfile and its context."""
        return building.render(self._settings, _several(tags), Path(folder), platform)

    def build(
        self,
        tags: Sequence[str],
        *,
        push: bool = False,
        output: PathLike | None = None,
        platforms: Sequence[str] = (),
    ) -> BuiltImage:
        """Builds into the engine, or with `push` or `output` into registries or an archive."""
        archive = None if output is None else Path(output)
        return building.build(self._settings, _several(tags), push, archive, _several(platforms))


def _several(names: Collection[str]) -> tuple[str, ...]:
    """One name may stand for a list of one."""
    return (names,) if isinstance(names, str) else tuple(names)
