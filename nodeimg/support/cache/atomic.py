"""Replacing a file in one step."""

from __future__ import annotations

import fcntl
import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nodeimg.support.errors import Unavailable


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` when the block ends well, and otherwise leaves it as it was.

    Also removes the drafts of `path` that killed runs left.
    """
    target = path.resolve()
    prefix = f"{target.parent}/.{target.name[:64]}."
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device, such as /dev/null, must not be replaced.
            with path.open("wb") as file:
                yield file
            return
        _remove_abandoned(prefix)
        with _new_draft(prefix) as draft:
            with open(draft, "wb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                yield file
            os.replace(draft, target)
    except OSError as error:
        if str(error.filename or prefix).startswith(prefix) and error.strerror:
            raise Unavailable(f"cannot write {path}: {error.strerror}") from error
        raise


@contextmanager
def _new_draft(prefix: str) -> Iterator[str]:
    """The name of an empty file, whose lock tells other runs that this one is alive."""
    while True:
        draft = f"{prefix}{os.urandom(4).hex()}.tmp"
        with open(draft, "xb") as holder:
            try:
                with suppress(OSError):
                    fcntl.flock(holder, fcntl.LOCK_SH)
                # Another run may have taken it for abandoned before it was locked.
                if os.path.exists(draft):
                    yield draft
                    return
            finally:
                with suppress(OSError):
                    os.unlink(draft)


def _remove_abandoned(prefix: str) -> None:
    for draft in glob.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError), open(draft, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.unlink(draft)
