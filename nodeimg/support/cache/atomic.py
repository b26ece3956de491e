"""Replacing a file in one step."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nodeimg.support.errors import Unavailable


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` when the block ends well, and otherwise leaves it as it was."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:64]}.{os.urandom(4).hex()}.tmp")
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device, such as /dev/null, must not be replaced.
            with path.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.strerror:
            raise Unavailable(f"cannot write {path}: {error.strerror}") from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
