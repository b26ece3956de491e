"""Stand-ins for kindest/node, in three layers: Debian, programs and images, configuration."""

import shutil
from pathlib import Path

from ..host import call
from ..packages import CONDA, DEBIAN
from ..steps import Step
from . import oci, rootfs, store, system

_ENGINE, _NODE = DEBIAN["engine"], DEBIAN["node"]
_FILES = rootfs.FILES / "node"
_NETWORK_IMAGE = "docker.io/kindest/kindnetd:lab"
_CONFIG = {
    "Entrypoint": ["/usr/local/bin/entrypoint", "/sbin/init"],
    "Env": [oci.PATH, "container=docker", "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY="],
    "StopSignal": "SIGRTMIN+3",
}
_UNWANTED = (
    "etc/systemd/system/*.wants/*",
    "usr/lib/systemd/system/local-fs.target.wants/*",
    "usr/lib/systemd/system/multi-user.target.wants/*",
    "usr/lib/systemd/system/sysinit.target.wants/systemd-tmpfiles-setup*",
    "usr/lib/systemd/system/timers.target.wants/*",
    "var/log/*",
    "dev/*",
)
# A privileged container would apply these to the host.
_MASKED = ("systemd-binfmt.service", "systemd-modules-load.service", "systemd-sysctl.service")
_ENABLED = ("containerd.service", "kubelet.service")


def _fill_debian(root: Path, debian: Step) -> None:
    call("cp", "--archive", "--link", f"{debian.path}/.", root)
    for pattern in _UNWANTED:
        for path in list(root.glob(pattern)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    for unit in _MASKED:
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
    (root / "usr/sbin/init").symlink_to("../lib/systemd/systemd")
    # The engine's runc needs a newer C library than Debian 12 has.
    runc = (root if (root / "usr/sbin/runc").exists() else _ENGINE.path) / "usr/sbin/runc"
    rootfs.link(root, "usr/local/sbin/runc", runc)
    for plugin in ("host-local", "loopback", "portmap", "ptp"):
        rootfs.link(root, f"opt/cni/bin/{plugin}", _ENGINE.path / "usr/lib/cni" / plugin)


def stand_in(version: str, debian: Step, containerd: Step) -> Step:
    """Return the node image for a Kubernetes version, with the containerd of another root."""
    kubernetes = CONDA[f"kubernetes-{version}"]
    images = system.kubeadm_images(version)

    def references() -> dict[str, str]:
        command = ("config", "images", "list", "--kubernetes-version", version)
        listed = call(kubernetes.path / "kubeadm", *command).split()
        return {name.rpartition("/")[2].partition(":")[0]: name for name in listed}

    def fill_programs(root: Path) -> None:
        for name in ("kubeadm", "kubectl", "kubelet"):
            rootfs.link(root, f"usr/bin/{name}", kubernetes.path / name)
        for name in ("containerd", "containerd-shim-runc-v2", "ctr"):
            rootfs.link(root, f"usr/local/bin/{name}", containerd.path / "usr/bin" / name)
        layouts = {reference: images[name].path for name, reference in references().items()}
        layouts[_NETWORK_IMAGE] = system.NETWORK.path
        (root / "var/lib").mkdir(parents=True)
        store.fill(root / "var/lib/containerd", layouts, root / "usr/local/bin", _NODE.path)

    def fill_configuration(root: Path) -> None:
        rootfs.add_files(root, _FILES)
        rootfs.write(root, "kind/version", version)
        config = "etc/containerd/config.toml"
        text = (root / config).read_text().replace("@PAUSE_IMAGE@", references()["pause"])
        rootfs.write(root, config, text)
        for folder in ("etc/cni/net.d", "etc/kubernetes/manifests"):
            (root / folder).mkdir(parents=True)
        wants = root / "etc/systemd/system/multi-user.target.wants"
        wants.mkdir()
        for unit in _ENABLED:
            (wants / unit).symlink_to(f"/etc/systemd/system/{unit}")

    programs = oci.layer(
        f"node-programs-{version}",
        fill_programs,
        *(kubernetes, containerd, _NODE, system.NETWORK, *images.values()),
        *(Path(store.__file__), store.CONFIG),
    )
    configuration = oci.layer(f"node-files-{version}", fill_configuration, kubernetes, _FILES)
    system_layer = oci.layer(debian.name, lambda root: _fill_debian(root, debian), debian, _ENGINE)
    layers = [system_layer, programs, configuration]
    return oci.image(f"node-{version}", layers, _CONFIG, listed=True)
