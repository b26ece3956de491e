"""Filling containerd's store the way that kind does: blobs and names, nothing unpacked."""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from ..host import call
from . import oci, rootfs

CONFIG = rootfs.FILES / "import.toml"
_KEPT = ("io.containerd.content.v1.content", "io.containerd.metadata.v1.bolt")


def fill(store: Path, images: dict[str, Path], programs: Path, debian: Path) -> None:
    """Import OCI layouts under their names, with the containerd and ctr in `programs`."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        socket = scratch / "containerd.sock"
        containerd = [*rootfs.loader(debian), programs / "containerd", "--log-level", "fatal"]
        ctr = [*rootfs.loader(debian), programs / "ctr", "--address", socket, "-n", "k8s.io"]
        options = ("--config", CONFIG, "--root", store, "--state", scratch, "--address", socket)
        with subprocess.Popen([*containerd, *options], stdout=subprocess.DEVNULL) as daemon:
            try:
                _await_socket(socket, daemon)
                for name, layout in images.items():
                    archive = _archive(name, layout, scratch)
                    call(*ctr, "images", "import", "--local", "--no-unpack", archive)
                    call(*ctr, "images", "label", name, "io.cri-containerd.pinned=pinned")
            finally:
                daemon.terminate()
    for folder_in_store in store.iterdir():
        if folder_in_store.name not in _KEPT:
            shutil.rmtree(folder_in_store)


def _await_socket(socket: Path, daemon: subprocess.Popen[bytes]) -> None:
    """Wait until containerd listens or has died; ctr reports the latter."""
    while not socket.exists() and daemon.poll() is None:
        time.sleep(0.05)


def _archive(name: str, layout: Path, scratch: Path) -> Path:
    entry = {**oci.top_descriptor(layout), "annotations": {"io.containerd.image.name": name}}
    (scratch / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    archive = scratch / "image.tar"
    call("tar", "-cf", archive, "-C", layout, "blobs", "oci-layout", "-C", scratch, "index.json")
    return archive
