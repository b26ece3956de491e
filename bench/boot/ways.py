"""The ways from nothing to ready addons. All that can be done beforehand is, and is not timed."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from bench.boot import throttle
from bench.boot.cluster import NAME, Cluster
from bench.boot.stacks import Addons
from bench.measure import NODEIMG, run

EMPTY, LOAD, PULL, IMPORT, OURS = "empty cluster", "kind load", "pull", "import at boot", "nodeimg"
STOCK, ZSTD = "nodeimg, boot: stock", "nodeimg, zstd"
PEERS = (LOAD, PULL, IMPORT)

_MIRROR = """\
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"
"""
_IMPORT_UNIT = """\
[Unit]
After=multi-user.target containerd.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'ls /archives/* | xargs -P 2 -n 1 ctr -n k8s.io images import'
"""


@dataclass(frozen=True)
class Way:
    """`then` follows `kind create cluster --image IMAGE`."""

    image: str
    then: Callable[[Cluster], None]


class Ways:
    """The ways to bring up one set of addons on one base. Their images are in the registry."""

    def __init__(self, addons: Addons, base: str, folder: Path) -> None:
        self._addons, self._base, self._folder = addons, base, folder
        self._files = addons.write(folder)
        digests = [run("crane", "digest", "--insecure", name) for name in (base, *addons.images)]
        self._inputs = sha256("".join([Path(__file__).read_text(), *digests]).encode()).hexdigest()[
            :12
        ]

    def prepare(self, name: str, limited: bool) -> Way:
        """`limited` has the engine and the nodes pull through the throttle."""
        registry = os.environ["LAB_REGISTRY"]
        host, _, port = registry.rpartition(":")
        port = str(throttle.PORT) if limited else port
        then: Callable[[Cluster], None]
        if name == EMPTY:
            image, then = self._base, _await_empty
        elif name == LOAD:
            image, then = self._base, partial(self._load, archive=self._saved())
        elif name == PULL:
            image, then = (
                self._derive(f"mirror{port}", partial(self._add_mirror, port)),
                self._apply,
            )
        elif name == IMPORT:
            image, then = self._derive("archives", self._add_archives), self._await_import
        else:
            image, then = self._baked(name), _await_nodeimg
        return Way(image.replace(registry, f"{host}:{port}"), then)

    def _apply(self, cluster: Cluster) -> None:
        for path, wave in zip(self._files, self._addons.waves, strict=True):
            cluster.apply(path)
            cluster.await_wave(wave)

    def _load(self, cluster: Cluster, archive: Path) -> None:
        run("kind", "load", "image-archive", "--name", NAME, archive)
        self._apply(cluster)

    def _await_import(self, cluster: Cluster) -> None:
        for node in run("kind", "get", "nodes", "--name", NAME).split():
            run("docker", "exec", node, "systemctl", "start", "import.service")
        self._apply(cluster)

    def _saved(self) -> Path:
        """Saved beforehand, which spares the peer the slower half of `kind load docker-image`."""
        archive = self._folder / f"saved-{self._inputs}.tar"
        if not archive.exists():
            for old in self._folder.glob("saved-*"):
                old.unlink()
            for image in self._addons.images:
                run("docker", "pull", image)
            run("docker", "save", "-o", archive, *self._addons.images)
            run("docker", "rmi", *self._addons.images)
        return archive

    def _add_mirror(self, port: str, root: Path) -> None:
        """The mirror is set in the image, which spares the peer a restart of containerd."""
        network = json.loads(run("docker", "network", "inspect", "kind"))[0]["IPAM"]["Config"]
        gateway = next(entry["Gateway"] for entry in network if "." in entry["Subnet"])
        config = run(
            "docker", "run", "--rm", "--entrypoint=cat", self._base, "/etc/containerd/config.toml"
        )
        hosts = root / f"etc/containerd/certs.d/{os.environ['LAB_REGISTRY']}/hosts.toml"
        _write(root / "etc/containerd/config.toml", config + _MIRROR)
        _write(hosts, f'[host."http://{gateway}:{port}"]\n')

    def _add_archives(self, root: Path) -> None:
        units = root / "etc/systemd/system"
        _write(units / "import.service", _IMPORT_UNIT)
        (units / "multi-user.target.wants").mkdir()
        (units / "multi-user.target.wants/import.service").symlink_to("../import.service")
        (root / "archives").mkdir()
        for number, image in enumerate(self._addons.images):
            # crane's own tar format can hang on an image of five layers or more.
            layout = root.parent / f"layout{number}"
            run("crane", "pull", "--insecure", "--format=oci", "--annotate-ref", image, layout)
            run("tar", "-cf", root / f"archives/{number}.tar", "-C", layout, ".")
            shutil.rmtree(layout)

    def _baked(self, name: str) -> str:
        boot, compression = (
            "stock" if name == STOCK else "quick",
            "zstd" if name == ZSTD else "gzip",
        )
        addons = [
            {"name": path.stem, "manifests": [path.name], "bakeSecrets": True, "timeout": "10m"}
            for path in self._files
        ]
        config = self._folder / "addons.yaml"
        config.write_text(json.dumps({"base": self._base, "boot": boot, "addons": addons}))
        config.with_suffix(".lock").unlink(missing_ok=True)
        tag = self._tag(f"nodeimg-{boot}-{compression}")
        run(
            *NODEIMG, "build", "--addons", config, "--push", "--compression", compression, "-t", tag
        )
        return tag

    def _derive(self, way: str, fill: Callable[[Path], None]) -> str:
        """The base with one more layer, unless the registry has that from an earlier call."""
        tag = self._tag(way)
        if subprocess.run(["crane", "digest", "--insecure", tag], capture_output=True).returncode:
            with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                root, layer = Path(scratch, "root"), Path(scratch, "layer.tar.gz")
                fill(root)
                run("tar", "-I", "pigz --fast", "-cf", layer, "-C", root, *os.listdir(root))
                run("crane", "append", "--insecure", "--base", self._base, "-f", layer, "-t", tag)
        return tag

    def _tag(self, way: str) -> str:
        return f"{os.environ['LAB_REGISTRY']}/bench/{way}-{self._addons.name}:{self._inputs}"


def _await_empty(cluster: Cluster) -> None:
    cluster.await_kube_proxy()
    cluster.await_nodes()


def _await_nodeimg(_: Cluster) -> None:
    run(*NODEIMG, "wait", "--name", NAME)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
