"""The small layers: what runs in the node, the user's files, and the addons."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from nodeimg.bundle import Bundle
from nodeimg.config.model import FileSpec
from nodeimg.context import Context
from nodeimg.image import basefs
from nodeimg.image.files import files_layer, parents
from nodeimg.image.model import BlobSource
from nodeimg.oci.model import Image, Layer
from nodeimg.oci.tar import Entry, File, Folder, Symlink, make_layer
from nodeimg.resources import NODE_FILES

ROOT = "/user/addons"
_UNITS = "/etc/systemd/system"
_PLACES = {
    "bin": (f"{ROOT}/bin", 0o755),
    "lib": (f"{ROOT}/lib", 0o644),
    "systemd": (_UNITS, 0o644),
}


def small_layers(
    bundle: Bundle, files: Sequence[FileSpec], base: Image, blob: BlobSource, ctx: Context
) -> list[Layer]:
    """In the order of how often they change, so that an edited manifest touches only the last."""
    node = _with_parents(list(_node_files()))
    layers = [make_layer(ctx.cache, "node", node)]
    if files:
        below = {e.path: basefs.BasePath("folder") for e in node if isinstance(e, Folder)}
        ours = [entry.path for entry in node if not isinstance(entry, Folder)]
        layers.append(files_layer(files, basefs.paths(base, blob, ctx) | below, ours, ctx.cache))
    addons: list[Entry] = [
        File(posixpath.join(ROOT, path), data) for path, data in bundle.files.items()
    ]
    return [*layers, make_layer(ctx.cache, "addons", _with_parents(addons))]


def _node_files() -> Iterator[Entry]:
    """Modes are set here, since they depend on how the package was installed."""
    for folder, (place, mode) in _PLACES.items():
        for path in (NODE_FILES / folder).rglob("[!.]*"):
            if path.is_file():
                name = path.relative_to(NODE_FILES / folder).as_posix()
                yield File(f"{place}/{name}", path.read_bytes(), mode)
    for unit in NODE_FILES.glob("systemd/*.service"):
        yield Symlink(f"{_UNITS}/multi-user.target.wants/{unit.name}", f"{_UNITS}/{unit.name}")


def _with_parents(entries: list[Entry]) -> list[Entry]:
    """Every node image has those of these folders that it has at all as root's, with mode 0755."""
    folders = {parent for entry in entries for parent in parents(entry.path)}
    return [*map(Folder, folders), *entries]
