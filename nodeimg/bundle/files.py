"""The check on what `files` bakes in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from nodeimg.bundle import memo
from nodeimg.config.model import FileSpec
from nodeimg.support.cache import Cache
from nodeimg.support.errors import Problem
from nodeimg.validate.secrets import EXPOSED, file_holds_private_key


def check_files(files: Iterable[FileSpec], cache: Cache) -> Iterator[Problem]:
    for file in files:
        if not file.bake_secrets and _holds_key(file.source, cache):
            yield Problem(
                f"{file.source.name} holds a private key, which would be baked into the image",
                file.at,
                f"{EXPOSED} If that is fine, add `bakeSecrets: true` to this entry. "
                "Else mount it with extraMounts in the kind config.",
            )


def _holds_key(path: Path, cache: Cache) -> bool:
    if (status := path.stat()).st_size < memo.WORTH_CACHING:
        return file_holds_private_key(path)
    key = memo.key("key", path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if (found := cache.recall(key)) is None:
        cache.remember(key, found := file_holds_private_key(path))
    return bool(found)
