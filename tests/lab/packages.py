"""The steps that download: Debian roots and conda-forge programs, as packages.toml lists them."""

import shutil
import tomllib
from pathlib import Path

from . import host
from .steps import Step

_LEFT_OUT = ("doc", "info", "locale", "man")


def _debian(name: str, suite: str, variant: str, packages: list[str]) -> Step:
    def build(root: Path) -> None:
        host.install_packages()
        # In a mount namespace, so that an interruption leaves nothing mounted in the root.
        host.call(
            *("unshare", "--mount", "mmdebstrap", "--mode=root", "--format=directory"),
            f"--variant={variant}",
            f"--include={','.join(packages)}",
            *(f"--aptopt={setting}" for setting in host.apt_settings()),
            "--dpkgopt=force-unsafe-io",
            *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in _LEFT_OUT),
            suite,
            root,
        )
        for from_host in ("etc/apt/apt.conf.d/99mmdebstrap", "etc/hostname", "etc/resolv.conf"):
            (root / from_host).unlink(missing_ok=True)

    return Step(f"debian-{name}", build, suite, variant, packages)


def _conda(name: str, packages: list[str], programs: list[str]) -> Step:
    def build(folder: Path) -> None:
        scratch = folder / "scratch"
        host.call(
            *(host.micromamba(), "create", "--yes", "--quiet"),
            *("--root-prefix", scratch, "--prefix", scratch / "env"),
            *("--override-channels", "--channel", "conda-forge", *packages),
        )
        for program in programs:
            (scratch / "env/bin" / program).resolve().rename(folder / program)
            (folder / program).chmod(0o755)
        shutil.rmtree(scratch)

    return Step(f"conda-{name}", build, packages, programs)


_tables = tomllib.loads((host.SOURCE / "packages.toml").read_text())
DEBIAN = {name: _debian(name, **table) for name, table in _tables["debian"].items()}
CONDA = {name: _conda(name, **table) for name, table in _tables["conda"].items()}
