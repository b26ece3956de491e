"""The folder of programs that the lab puts on PATH."""

import shutil
from pathlib import Path

from .host import SOURCE
from .packages import CONDA, DEBIAN
from .steps import Step

_ENGINE = DEBIAN["engine"]
_CLIENTS = CONDA["clients"]
_HELM3 = CONDA["helm3"]
_KUBERNETES = CONDA["kubernetes-v1.34.3"]
_PODMAN = SOURCE / "files/podman"


def _build(folder: Path) -> None:
    programs = {
        **{f"bin/{program.name}": program for program in _CLIENTS.path.iterdir()},
        "bin/helm3": _HELM3.path / "helm",
        "bin/kubectl": _KUBERNETES.path / "kubectl",
        "bin/kube-apiserver": _KUBERNETES.path / "kube-apiserver",
        "bin/docker": _ENGINE.path / "usr/bin/docker",
        "bin/etcd": _ENGINE.path / "usr/bin/etcd",
        "bin/registry": _ENGINE.path / "usr/bin/docker-registry",
        "libexec/docker/cli-plugins/docker-buildx": (
            _ENGINE.path / "usr/libexec/docker/cli-plugins/docker-buildx"
        ),
    }
    for name, program in programs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).hardlink_to(program)
    shutil.copyfile(_PODMAN, folder / "bin/podman")
    (folder / "bin/podman").chmod(0o755)


TOOLS = Step("tools", _build, _ENGINE, _CLIENTS, _HELM3, _KUBERNETES, _PODMAN)
