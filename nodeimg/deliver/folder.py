"""The destination of `render`: a folder that `docker build` takes as it is."""

from __future__ import annotations

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

from nodeimg.deliver import dockerfile
from nodeimg.image.model import Blueprint
from nodeimg.support.cache import atomic_write
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference

# A layer, or the draft of a layer or Dockerfile that a killed run left behind.
_OURS = re.compile(r"layers/\d{3}-.+-[0-9a-f]{12}\.tar|(layers/)?\..+\.[0-9a-f]{8}\.tmp")


def check_folder(folder: Path) -> None:
    """Refuses a folder that is neither empty nor an earlier render."""
    if not folder.exists() or _is_rendered(folder / "Dockerfile"):
        return
    if not folder.is_dir():
        raise NodeimgError(f"{folder} is not a folder", "Give -o a new or empty folder.")
    if {*folder.iterdir(), *folder.glob("layers/*")} - {
        *_our_files(folder),
        *folder.glob("layers/"),
    }:
        raise NodeimgError(
            f"{folder} holds files that are not from an earlier render",
            "Give -o a new or empty folder.",
        )


def write_context(blueprint: Blueprint, base: Reference, folder: Path, progress: Progress) -> None:
    """Layers are named by their content and the Dockerfile moves last, so an earlier render stays
    whole until this one is. Files that nodeimg did not write are left alone.
    """
    layers = [layer.result() for layer in blueprint.layers]
    files = {folder / name: source for name, source in dockerfile.layer_files(layers).items()}
    (folder / "layers").mkdir(parents=True, exist_ok=True)
    size = sum(layer.size for layer in layers)
    with progress.task(f"Writing {folder}", size) as advance, ExitStack() as drafts:
        text = dockerfile.render(str(base), layers, blueprint.labels)
        drafts.enter_context(atomic_write(folder / "Dockerfile")).write(text)
        for path, source in files.items():
            draft = drafts.enter_context(atomic_write(path))
            with source.open("rb") as content:
                shutil.copyfileobj(content, draft, 1 << 20)
            draft.flush()
            advance(draft.tell())
    for path in _our_files(folder) - files.keys():
        path.unlink()


def _is_rendered(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"rendered by nodeimg" in file.readline()


def _our_files(folder: Path) -> set[Path]:
    paths = (*folder.iterdir(), *folder.glob("layers/*"))
    return {path for path in paths if _OURS.fullmatch(path.relative_to(folder).as_posix())}
