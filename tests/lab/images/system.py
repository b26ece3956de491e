"""The images that a cluster's own pods run. Kubernetes' are uncompressed, to start sooner."""

from collections.abc import Callable
from pathlib import Path

from ..packages import CONDA, DEBIAN
from ..steps import Step
from . import oci, rootfs
from .rootfs import FILES

_ENGINE, _NODE = DEBIAN["engine"], DEBIAN["node"]
_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler")


def _image(name: str, fill: Callable[[Path], None], config: oci.Json, *inputs: object) -> Step:
    return oci.image(name, [oci.layer(name, fill, *inputs, gzip=False)], config)


def _fill_pause(root: Path) -> None:
    rootfs.link(root, "pause", _ENGINE.path / "usr/bin/catatonit")


def _fill_etcd(root: Path) -> None:
    rootfs.add_skeleton(root)
    rootfs.add_busybox(root, _ENGINE.path)
    rootfs.add_program(root, "usr/libexec/etcd", _ENGINE.path / "usr/bin/etcd", _ENGINE.path)
    rootfs.add_files(root, FILES / "etcd")


def _fill_coredns(root: Path) -> None:
    rootfs.add_skeleton(root)
    rootfs.add_busybox(root, _ENGINE.path)
    rootfs.link(root, "usr/libexec/coredns", CONDA["coredns"].path / "coredns")
    rootfs.add_files(root, FILES / "coredns")


def _fill_network(root: Path) -> None:
    rootfs.add_skeleton(root)
    for name in ("usr/bin/bash", "usr/bin/curl", "usr/bin/ip", "usr/bin/jq"):
        rootfs.add_program(root, name, _NODE.path / name, _NODE.path)
    rootfs.add_iptables(root, _NODE.path)
    rootfs.add_busybox(root, _ENGINE.path)
    rootfs.add_files(root, FILES / "network")


def _component(name: str, version: str) -> Step:
    programs = CONDA[f"kubernetes-{version}"]

    def fill(root: Path) -> None:
        rootfs.add_skeleton(root)
        rootfs.add_program(root, f"usr/local/bin/{name}", programs.path / name, _NODE.path)
        if name == "kube-proxy":
            rootfs.add_iptables(root, _NODE.path)
            for helper in ("usr/sbin/conntrack", "usr/sbin/nft"):
                rootfs.add_program(root, helper, _NODE.path / helper, _NODE.path)

    return _image(f"{name}-{version}", fill, {}, programs, _NODE)


_SHARED = {
    "pause": _image("pause", _fill_pause, {"Entrypoint": ["/pause", "-P"]}, _ENGINE),
    "etcd": _image("etcd", _fill_etcd, {}, _ENGINE, FILES / "etcd"),
    "coredns": _image(
        "coredns",
        _fill_coredns,
        {"Entrypoint": ["/usr/local/bin/coredns"]},
        *(_ENGINE, CONDA["coredns"], FILES / "coredns"),
    ),
}
NETWORK = oci.image(
    "network",
    [oci.layer("network", _fill_network, _ENGINE, _NODE, FILES / "network")],
    {"Entrypoint": ["/usr/local/bin/pod-network"]},
)


def kubeadm_images(version: str) -> dict[str, Step]:
    """Return the images that kubeadm asks for, by the last part of their repository."""
    return {**_SHARED, **{name: _component(name, version) for name in _COMPONENTS}}
