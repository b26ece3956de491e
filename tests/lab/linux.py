"""The system calls and process facts that Python 3.11 does not offer."""

import ctypes
import os
from pathlib import Path

from .host import LabError

NEW_MOUNTS = 0x00020000
NEW_PIDS = 0x20000000
NEW_NETWORK = 0x40000000

BIND = 0x1000
RECURSIVE = 0x4000
SLAVE = 0x80000
SHARED = 0x100000

_SET_PARENT_DEATH_SIGNAL = 1
_libc = ctypes.CDLL(None, use_errno=True)


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds), "make a namespace")


def join_network(pid: int) -> None:
    with Path(f"/proc/{pid}/ns/net").open() as namespace:
        _check(_libc.setns(namespace.fileno(), NEW_NETWORK), "enter the lab's network")


def mount(
    source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = ""
) -> None:
    texts = (os.fsencode(text) for text in (source, target, kind))
    _check(_libc.mount(*texts, ctypes.c_ulong(flags), os.fsencode(options)), f"mount {target}")


def signal_on_parent_death(number: int) -> None:
    _check(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(number)), "follow the parent")


def parent(pid: int) -> int:
    """Return a process's parent, or 0 if it has none or is gone."""
    fields = _status(pid)
    return int(fields[1]) if fields else 0


def identity(pid: int) -> str | None:
    """Return what tells a live process from any other that has had its number, if it lives."""
    fields = _status(pid)
    if not fields or fields[0] == "Z":
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{fields[19]}"


def _status(pid: int) -> list[str]:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def _check(result: int, purpose: str) -> None:
    if result != 0:
        raise LabError(f"cannot {purpose}: {os.strerror(ctypes.get_errno())}")
