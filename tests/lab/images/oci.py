"""Steps that make layers and images. An image's folder is an OCI layout."""

import hashlib
import json
import shutil
import tarfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .. import host
from ..steps import Step
from . import rootfs

Json = dict[str, Any]

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
MANIFEST_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CONFIG = "application/vnd.docker.container.image.v1+json"
_LAYER = "application/vnd.docker.image.rootfs.diff.tar"
_PLATFORM = {"architecture": "amd64", "os": "linux"}


def layer(name: str, fill: Callable[[Path], None], *inputs: object, gzip: bool = True) -> Step:
    """Return the step that packs what `fill` puts in an empty folder."""

    def build(folder: Path) -> None:
        root, blob = folder / "root", folder / "blob"
        root.mkdir()
        fill(root)
        _pack(root, blob)
        shutil.rmtree(root)
        diff_id = _digest(blob)
        if gzip:
            host.install_packages()
            host.call("pigz", "--fast", "--no-name", blob)
            blob.with_suffix(".gz").rename(blob)
        descriptor = {
            "mediaType": f"{_LAYER}.gzip" if gzip else _LAYER,
            "digest": _digest(blob) if gzip else diff_id,
            "size": blob.stat().st_size,
        }
        (folder / "layer.json").write_text(json.dumps([diff_id, descriptor]))

    code = (Path(fill.__code__.co_filename), Path(rootfs.__file__))
    return Step(f"layer-{name}", build, *code, gzip, *inputs)


def image(name: str, layers: Sequence[Step], config: Json, *, listed: bool = False) -> Step:
    """Return the step that makes an image; behind a manifest list, if `listed`."""

    def build(layout: Path) -> None:
        (layout / "blobs/sha256").mkdir(parents=True)
        diff_ids, descriptors = [], []
        for step in layers:
            diff_id, descriptor = json.loads((step.path / "layer.json").read_text())
            blob_path(layout, descriptor).hardlink_to(step.path / "blob")
            diff_ids.append(diff_id)
            descriptors.append(descriptor)
        settings = {
            **_PLATFORM,
            "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "config": {"Env": [PATH], **config},
            "rootfs": {"type": "layers", "diff_ids": diff_ids},
            "history": [{"created_by": step.name} for step in layers],
        }
        manifest = {"config": _store(layout, _CONFIG, settings), "layers": descriptors}
        top = _store_manifest(layout, MANIFEST, manifest)
        if listed:
            entries = {"manifests": [{**top, "platform": _PLATFORM}]}
            top = _store_manifest(layout, MANIFEST_LIST, entries)
        (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [top]}))
        (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))

    return Step(f"image-{name}", build, *layers, config, listed)


def top_descriptor(layout: Path) -> Json:
    descriptor: Json = json.loads((layout / "index.json").read_text())["manifests"][0]
    return descriptor


def blob_path(layout: Path, descriptor: Json) -> Path:
    digest: str = descriptor["digest"]
    return layout / "blobs" / digest.replace(":", "/")


def _pack(root: Path, archive: Path) -> None:
    """Tar a folder. GNU tar would fail when another step adds a hard link to one of its files."""

    def without_host_names(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
        for child in sorted(root.iterdir()):
            tar.add(child, child.name, filter=without_host_names)


def _store_manifest(layout: Path, media_type: str, fields: Json) -> Json:
    return _store(layout, media_type, {"schemaVersion": 2, "mediaType": media_type, **fields})


def _store(layout: Path, media_type: str, document: Json) -> Json:
    data = json.dumps(document).encode()
    digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
    descriptor = {"mediaType": media_type, "digest": digest, "size": len(data)}
    blob_path(layout, descriptor).write_bytes(data)
    return descriptor


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
