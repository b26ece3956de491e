"""The job of `init`: the files that a new project starts from. None is ever overwritten."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from nodeimg.api.results import Starter
from nodeimg.api.run import Run, Settings
from nodeimg.config.starter import addons_yaml, kind_yaml
from nodeimg.support.errors import NodeimgError, UsageError
from nodeimg.support.resources import ADDONS_SCHEMA


def init(settings: Settings, names: Sequence[str], kind_config: bool) -> Starter:
    if settings.addons == "-":
        raise UsageError("init writes files", "Give --addons the name of one.")
    addons = Path(settings.addons)
    kind = addons.with_name("kind.yaml")
    if kind_config:
        _refuse_existing(kind, "Move it away to get a new one.")
    keeps_addons = kind_config and not names and addons.exists()
    written = [] if keeps_addons else _write_addons(addons, names)
    config = Run(settings).load(detect_version=lambda _: None)
    if kind_config:
        written.append(_create(kind, kind_yaml(config.addons)))
    where = [] if addons == Path("addons.yaml") else ["--addons", str(addons)]
    return Starter(tuple(written), (shlex.join(["nodeimg", "up", *where]),))


def _write_addons(path: Path, names: Sequence[str]) -> list[Path]:
    _refuse_existing(path, "Edit it. `nodeimg init --kind-config` writes a kind config for it.")
    written = [_create(path, addons_yaml(names, ADDONS_SCHEMA.name))]
    schema = path.with_name(ADDONS_SCHEMA.name)
    if not os.path.lexists(schema):
        written.append(_create(schema, ADDONS_SCHEMA.read_text(encoding="utf-8")))
    return written


def _refuse_existing(path: Path, remedy: str) -> None:
    if os.path.lexists(path):
        raise NodeimgError(f"{path} already exists", remedy)


def _create(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path
