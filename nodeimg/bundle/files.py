"""The check on what `files` bakes in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from nodeimg.config.model import FileSpec
from nodeimg.support.cache import Cache
from nodeimg.support.disk import shown
from nodeimg.support.errors import Problem
from nodeimg.support.memo import memo_key, memoized

# A smaller file is searched in less time than it takes to keep the answer.
_WORTH_CACHING = 4096


def check_files(files: Iterable[FileSpec], cache: Cache) -> Iterator[Problem]:
    for file in files:
        if not file.bake_secrets and (what := _secret_in(file, cache)):
            yield Problem(
                f"{shown(file.source)} holds {what}, which would be baked into the image",
                file.at,
                "Anyone who can pull the image can read it. Mount it with extraMounts in the kind "
                "config, or, if it may be published, add `bakeSecrets: true` to this entry.",
            )


def _secret_in(file: FileSpec, cache: Cache) -> str | None:
    names = file.source.name, PurePosixPath(file.to).name

    def search() -> str | None:
        from nodeimg.validate.credentials import credential_in_file

        return credential_in_file(file.source, names)

    if (status := file.source.stat()).st_size < _WORTH_CACHING:
        return search()
    version = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return memoized(cache, memo_key("secret", file.source.resolve(), names, version), search)
