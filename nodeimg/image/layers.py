"""The small layers: what runs in the node, the user's files, and the addons."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping

from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.image import basefs
from nodeimg.image.files import files_layer, parents
from nodeimg.image.model import BlobSource
from nodeimg.oci.model import Image, Layer
from nodeimg.oci.tar import Entry, File, Folder, Symlink, make_layer
from nodeimg.support.context import Context
from nodeimg.support.node_paths import ADDONS, UNITS
from nodeimg.support.resources import NODE_FILES

_LARGE_OBJECT = 16 << 10
_WORTH_A_LAYER = 512 << 10
_MAX_APART = 16
# The first folder on a node's PATH.
_AHEAD = [Symlink(f"/usr/local/sbin/{n}", f"{ADDONS}/bin/{n}") for n in ("kubeadm", "kubectl")]
_PLACES = {
    "bin": (f"{ADDONS}/bin", 0o755),
    "lib": (f"{ADDONS}/lib", 0o644),
    "systemd": (UNITS, 0o644),
}


def small_layers(
    bundle: Bundle, config: Config, base: Image, blob: BlobSource, ctx: Context
) -> list[Layer]:
    """In the order of how often they change, so that an edited manifest touches only the last."""
    files = config.files
    node = _with_parents([*_node_files(), *(_AHEAD if config.boot == "quick" else [])])
    layers = [make_layer(ctx.cache, "node", node)]
    if files:
        below = {e.path: basefs.BasePath("folder") for e in node if isinstance(e, Folder)}
        ours = [entry.path for entry in node if not isinstance(entry, Folder)]
        layers.append(files_layer(files, basefs.paths(base, blob, ctx) | below, ours, ctx.cache))
    for name, paths in _split(bundle.files):
        entries: list[Entry] = [File(posixpath.join(ADDONS, p), bundle.files[p]) for p in paths]
        layers.append(make_layer(ctx.cache, name, _with_parents(entries)))
    return layers


def _split(files: Mapping[str, bytes]) -> Iterator[tuple[str, list[str]]]:
    """Large objects, mostly CRDs, get a layer for each addon, so an edit elsewhere spares them."""
    large: dict[str, list[str]] = {}
    for path, data in files.items():
        if len(data) >= _LARGE_OBJECT and path.startswith("manifests/"):
            large.setdefault(path.split("/")[1], []).append(path)
    sizes = {addon: sum(len(files[path]) for path in paths) for addon, paths in large.items()}
    worthy = [addon for addon in sizes if sizes[addon] >= _WORTH_A_LAYER]
    apart = sorted(sorted(worthy, key=lambda addon: -sizes[addon])[:_MAX_APART])
    for addon in apart:
        yield f"addons-{addon}", large[addon]
    yield "addons", list(files.keys() - {path for addon in apart for path in large[addon]})


def _node_files() -> Iterator[Entry]:
    """Modes are set here, since they depend on how the package was installed."""
    for folder, (place, mode) in _PLACES.items():
        for path in (NODE_FILES / folder).rglob("[!.]*"):
            if path.is_file():
                name = path.relative_to(NODE_FILES / folder).as_posix()
                yield File(f"{place}/{name}", path.read_bytes(), mode)
    for unit in NODE_FILES.glob("systemd/*.service"):
        if b"[Install]" in unit.read_bytes():
            yield Symlink(f"{UNITS}/multi-user.target.wants/{unit.name}", f"{UNITS}/{unit.name}")


def _with_parents(entries: list[Entry]) -> list[Entry]:
    """Every node image has those of these folders that it has at all as root's, with mode 0755."""
    folders = {parent for entry in entries for parent in parents(entry.path)}
    return [*map(Folder, folders), *entries]
