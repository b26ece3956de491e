"""The unit tests' programs on a host that cannot run the lab. None of this needs root."""

import os
import shutil
from pathlib import Path

from . import host
from .packages import CONDA
from .steps import Step

_CLIENTS, _KUBERNETES = CONDA["clients"], CONDA["kubernetes-v1.34.3"]


def _unpack_registry(folder: Path) -> None:
    """conda-forge has no registry."""
    script = 'cd "$0" && apt-get download docker-registry && dpkg-deb --extract ./*.deb .'
    host.call("sh", "-c", script, folder)


# Each program's step, and its path in that step's folder.
PROGRAMS = {
    **{name: (_CLIENTS, name) for name in ("actionlint", "crane", "helm", "kind", "kustomize")},
    **{name: (_KUBERNETES, name) for name in ("kubectl", "kube-apiserver")},
    "helm3": (CONDA["helm3"], "helm"),
    "etcd": (CONDA["etcd"], "etcd"),
    "registry": (Step("registry", _unpack_registry), "usr/bin/docker-registry"),
}


def tools() -> Path:
    """A folder with each program that can be installed, or else found on PATH."""
    folder = host.CACHE / "portable"
    folder.mkdir(parents=True, exist_ok=True)
    failed: set[Step] = set()
    for name, (step, path) in PROGRAMS.items():
        try:
            if step not in failed:
                step.make()
        except host.LabError as error:
            failed.add(step)
            host.say(f"cannot install {step.name}: {error}")
        if found := step.path / path if step.done else _on_path(name, path, folder):
            draft = folder / f".{name}.{os.getpid()}"
            draft.symlink_to(found)
            draft.replace(folder / name)
    return folder


def _on_path(name: str, path: str, own: Path) -> str | None:
    others = os.pathsep.join(entry for entry in os.get_exec_path() if entry != str(own))
    return shutil.which(name, path=others) or shutil.which(Path(path).name, path=others)
