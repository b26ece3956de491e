"""One user of the lab at a time."""

import contextlib
import fcntl
import os
import shlex
import sys
from collections.abc import Iterator
from typing import TextIO

from . import linux
from .host import CACHE, say

_FILE = CACHE / "lock"


@contextlib.contextmanager
def exclusive() -> Iterator[None]:
    """Hold the lab's lock, unless a process that this one descends from holds it already."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with _FILE.open("a") as file:
        _acquire(file)
        yield


def _acquire(file: TextIO) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        pid, _, command = _FILE.read_text().partition(" ")
        if pid in _ancestors():
            return
        say(f"waiting for the lab, which process {pid} is using for: {command[:100]}")
        fcntl.flock(file, fcntl.LOCK_EX)
    summary = " ".join(shlex.join(sys.argv[1:]).split())
    _FILE.write_text(f"{os.getpid()} {summary}", errors="replace")


def _ancestors() -> Iterator[str]:
    pid = os.getppid()
    while pid:
        yield str(pid)
        pid = linux.parent(pid)
