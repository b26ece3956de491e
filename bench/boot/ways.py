"""The ways from nothing to ready addons. All that can be done beforehand is, and is not timed."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from bench.boot.cluster import NAME, Cluster
from bench.boot.stacks import Addons
from bench.measure import NODEIMG, run

EMPTY, LOAD, PULL, IMPORT, OURS = "empty cluster", "kind load", "pull", "import at boot", "nodeimg"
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
        self.images: list[str] = []

    def prepare(self, name: str) -> Way:
        if name == EMPTY:
            return Way(self._base, _await_empty)
        if name == LOAD:
            return Way(self._base, partial(self._load, archive=self._saved))
        if name == PULL:
            return Way(self._with_mirror, self._apply)
        if name == IMPORT:
            return Way(self._with_archives, self._await_import)
        return Way(self._baked, _await_nodeimg)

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

    @cached_property
    def _saved(self) -> Path:
        """Saved beforehand, which spares the peer the slower half of `kind load docker-image`."""
        archive = self._folder / "saved.tar"
        for image in self._addons.images:
            run("docker", "pull", image)
        run("docker", "save", "-o", archive, *self._addons.images)
        run("docker", "rmi", *self._addons.images)
        return archive

    @cached_property
    def _with_mirror(self) -> str:
        """The mirror is set in the image, which spares the peer a restart of containerd."""
        registry = os.environ["LAB_REGISTRY"]
        network = json.loads(run("docker", "network", "inspect", "kind"))[0]["IPAM"]["Config"]
        gateway = next(entry["Gateway"] for entry in network if "." in entry["Subnet"])
        config = run(
            "docker", "run", "--rm", "--entrypoint=cat", self._base, "/etc/containerd/config.toml"
        )
        hosts = f'[host."http://{gateway}:{registry.rpartition(":")[2]}"]\n'
        root = self._folder / "mirror" / "root"
        _write(root / "etc/containerd/config.toml", config + _MIRROR)
        _write(root / f"etc/containerd/certs.d/{registry}/hosts.toml", hosts)
        return self._derive(root)

    @cached_property
    def _with_archives(self) -> str:
        root = self._folder / "archives" / "root"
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
        return self._derive(root)

    @cached_property
    def _baked(self) -> str:
        addons = [
            {"name": path.stem, "manifests": [path.name], "bakeSecrets": True, "timeout": "10m"}
            for path in self._files
        ]
        config = self._folder / "addons.yaml"
        config.write_text(json.dumps({"base": self._base, "addons": addons}))
        tag = self._tag("nodeimg")
        run(*NODEIMG, "build", "--addons", config, "--push", "-t", tag)
        return tag

    def _derive(self, root: Path) -> str:
        tag = self._tag(root.parent.name)
        _write(root.parent / "Dockerfile", f"FROM {self._base}\nCOPY root/ /\n")
        run("docker", "build", "-t", tag, root.parent)
        run("docker", "push", tag)
        shutil.rmtree(root.parent)
        return tag

    def _tag(self, way: str) -> str:
        version = self._base.rpartition(":")[2]
        self.images.append(
            f"{os.environ['LAB_REGISTRY']}/bench/{way}-{self._addons.name}:{version}"
        )
        return self.images[-1]


def _await_empty(cluster: Cluster) -> None:
    cluster.await_kube_proxy()
    cluster.await_nodes()


def _await_nodeimg(_: Cluster) -> None:
    run(*NODEIMG, "wait", "--name", NAME)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
