"""The namespaces that the services live in, held by one init process.

The network has only loopback. The mounts are the host's, so that bind mounts of the caller's
files work, with /usr and /etc from a Debian root. Killing the init process ends every service
and container and drops their mounts, so nothing stale outlives it.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

from . import linux
from .host import CACHE, SOURCE, LabError, call
from .images import rootfs
from .packages import DEBIAN
from .steps import Step

RUN = CACHE / "run"
_PID_FILE = RUN / "init.pid"
_ENGINE, _NEXT = DEBIAN["engine"], DEBIAN["next"]
_FILES = SOURCE / "files/engine"
_NEXT_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "docker-proxy", "dockerd")
_PATH = "/usr/sbin:/usr/bin"
NEXT_PATH = f"/usr/lib/next:{_PATH}"


def _build_root(root: Path) -> None:
    call("cp", "--archive", "--link", _ENGINE.path / "usr", _ENGINE.path / "etc", root)
    rootfs.add_files(root, _FILES)
    (root / "usr/lib/modules").mkdir(exist_ok=True)  # kind mounts it into nodes.
    for name in _NEXT_PROGRAMS:
        rootfs.link(root, f"usr/lib/next/{name}", next(_NEXT.path.glob(f"usr/*bin/{name}")))


ROOT = Step("sandbox", _build_root, _ENGINE, _NEXT, _FILES)


class Sandbox(NamedTuple):
    pid: int
    root: str
    """The name of the ROOT folder that it was started from."""

    def contains_caller(self) -> bool:
        return Path(f"/proc/{self.pid}/ns/net").samefile("/proc/self/ns/net")

    def call(self, *command: str) -> str:
        return call(*self._enter(_PATH), *command)

    def spawn(self, command: tuple[str, ...], log: Path, path: str | None = None) -> None:
        """Start a daemon that shares no session, pipe or lock with the caller."""
        with log.open("w") as output:
            subprocess.run(
                [*self._enter(path or _PATH), "setsid", "--fork", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                check=False,
            )

    def _enter(self, path: str) -> list[str]:
        enter = ["nsenter", "--target", str(self.pid), "--mount", "--net", "--pid"]
        return [*enter, "/usr/bin/env", "--ignore-environment", f"PATH={path}", "HOME=/run/home"]


def find() -> Sandbox | None:
    """Return the running sandbox, if there is one."""
    try:
        pid, identity, root = _PID_FILE.read_text().split()
    except (OSError, ValueError):
        return None
    return Sandbox(int(pid), root) if linux.identity(int(pid)) == identity else None


def start() -> Sandbox:
    shutil.rmtree(RUN, ignore_errors=True)
    for folder in (RUN, CACHE / "data", CACHE / "logs"):
        folder.mkdir(mode=0o700, exist_ok=True)
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        _launch_init(writer)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        failure = pipe.read()  # Ends when the init program starts.
    os.waitpid(child, 0)
    sandbox = find()
    if failure or sandbox is None:
        raise LabError(f"cannot start the lab's namespaces: {failure or 'init exited'}")
    return sandbox


def stop() -> None:
    if sandbox := find():
        with contextlib.suppress(ProcessLookupError):
            os.kill(sandbox.pid, signal.SIGKILL)
        while find():
            time.sleep(0.05)
    _PID_FILE.unlink(missing_ok=True)


def _launch_init(failures: int) -> NoReturn:
    """In a forked child: make the namespaces and leave init running in them."""
    try:
        os.setsid()
        os.chdir("/")
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)
        os.closerange(3, failures)
        os.closerange(failures + 1, os.sysconf("SC_OPEN_MAX"))
        linux.unshare(linux.NEW_NETWORK | linux.NEW_PIDS)
        if os.fork() == 0:
            pid = int(Path("/proc/self").readlink().name)  # /proc is still the host's.
            record = f"{pid} {linux.identity(pid)} {ROOT.path.name}\n"
            _mount_root()
            _open_network()
            _PID_FILE.write_text(record)
            os.execve("/usr/bin/catatonit", ["catatonit", "-P"], {})
    except (OSError, LabError) as error:
        os.write(failures, str(error).encode())
    finally:
        os._exit(0)


def _mount_root() -> None:
    linux.unshare(linux.NEW_MOUNTS)
    linux.mount("", "/", flags=linux.RECURSIVE | linux.SLAVE)
    linux.mount("proc", "/proc", "proc")
    linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")
    # Fixed, short paths: the services' configuration need not know where the cache is.
    for source, target in ((RUN, "sockets"), (CACHE / "data", "data")):
        Path("/run/lab", target).mkdir(parents=True)
        linux.mount(source, f"/run/lab/{target}", flags=linux.BIND)
    Path("/run/home").mkdir()
    for name in ("usr", "etc"):
        linux.mount(ROOT.path / name, f"/{name}", flags=linux.BIND)
    linux.mount("", "/", flags=linux.RECURSIVE | linux.SHARED)


def _open_network() -> None:
    call("/usr/bin/ip", "link", "set", "lo", "up", env={})
    # If Docker had to turn this on, it would also drop what the other engines forward.
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
