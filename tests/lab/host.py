"""The machine that the lab runs on: what it must offer, and how to run programs on it."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
_HOME = "/var/cache" if os.geteuid() == 0 else Path.home() / ".cache"
CACHE = Path(os.environ.get("NODEIMG_LAB_DIR") or Path(_HOME, "nodeimg-lab")).resolve()

_PACKAGES = {
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "mmdebstrap": "/usr/bin/mmdebstrap",
    "pigz": "/usr/bin/pigz",
}
_apt_lock = threading.Lock()


class LabError(Exception):
    """A failure whose message is all that the user needs."""


def say(message: str) -> None:
    sys.stderr.write(f"lab: {message}\n")
    sys.stderr.flush()


def obstacle() -> str | None:
    """Return the reason why this host cannot run the lab, if there is one."""
    if sys.platform != "linux" or not Path("/etc/debian_version").exists():
        return "the lab needs a Debian-like Linux host"
    if os.uname().machine != "x86_64":
        return f"the lab needs an x86-64 host, not {os.uname().machine}"
    if os.geteuid() != 0:
        return "the lab needs root"
    if not Path("/lib").is_symlink():
        return "the lab needs a host with a merged /usr, such as Debian 12 or later"
    if not shutil.which("micromamba"):
        return "the lab needs micromamba on PATH"
    return None


def call(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Run a program and return its output. A failure carries the end of what it printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise LabError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode:
        output = tail(done.stdout + done.stderr)
        raise LabError(f"`{' '.join(words)}` exited with {done.returncode}:\n{output}")
    return done.stdout


def tail(text: str) -> str:
    return "\n".join(text.splitlines()[-25:])


def install_packages() -> None:
    """Install the Debian packages that assembly needs, if any is missing."""
    with _apt_lock:
        missing = [name for name, file in _PACKAGES.items() if not Path(file).exists()]
        if not missing:
            return
        say(f"installing {', '.join(missing)}")
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        apt = ("apt-get", "--quiet", "--yes", "--option", "DPkg::Lock::Timeout=300")
        call(*apt, "update", env=env)
        call(*apt, "install", "--no-install-recommends", *missing, env=env)


def apt_settings() -> list[str]:
    """Return how the host's apt treats its mirror's dates, which mmdebstrap does not read."""
    names = ("Acquire::Check-Date", "Acquire::Check-Valid-Until")
    return call("apt-config", "dump", *names).splitlines()


def micromamba() -> str:
    program = shutil.which("micromamba")
    if program is None:
        raise LabError(
            "micromamba is not on PATH, and the lab takes kind and Kubernetes from conda-forge "
            "with it.\nIt is a single binary: see "
            "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
        )
    return program
