"""A chart as the files that Helm would load, from a folder or an archive."""

from __future__ import annotations

import hashlib
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from nodeimg.support import disk
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.lock import LOCK_NAME

Files = dict[str, bytes]
"""By path from the chart's top, in the order in which Helm meets them."""

# Helm's own limit.
_MAX_BYTES = 100 * 1024 * 1024
_SUBCHART = re.compile(r"(charts/[^/]+/)*charts/[^/_.][^/]*\.tgz")
_READ_BY_HELM = (".yaml", ".yml", ".json", ".tpl", ".tgz")
_WILDCARD = re.compile(r"\\(.)|\[(\^?)((?:\\.|[^\]\\])+)\]|(.)")


def read_folder(folder: Path) -> Files:
    """Less what .helmignore names, and what git, a file manager or nodeimg left there."""
    files, size = {}, 0
    for path in disk.walk(folder, skip=_ignore_rules(folder)):
        if path.name == LOCK_NAME:
            continue
        if not path.is_file():
            raise disk.missing(path, None)
        # A logo that was never checked out harms nothing.
        data = disk.read_file(path, None, allow_pointer=not path.name.endswith(_READ_BY_HELM))
        files[path.relative_to(folder).as_posix()] = data
        if (size := size + len(data)) > _MAX_BYTES:
            raise _too_large(disk.shown(folder))
    return files


def digest(files: Files) -> str:
    whole = hashlib.sha256()
    for name, data in files.items():
        whole.update(name.encode(errors="surrogateescape") + b"\0" + hashlib.sha256(data).digest())
    return f"sha256:{whole.hexdigest()}"


def unpack(archive: bytes, shown: str) -> Iterator[tuple[str, bytes]]:
    size = 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
            for member in tar:
                if (size := size + member.size + tarfile.BLOCKSIZE) > _MAX_BYTES:
                    raise _too_large(shown)
                if member.isfile() and (file := tar.extractfile(member)):
                    path = member.name.replace("\\", "/").partition("/")[2]
                    yield posixpath.normpath(path), file.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        raise NodeimgError(f"{shown} is no chart: it is not a whole .tgz archive") from None


def pack(files: Files) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=0) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def with_subcharts_unpacked(files: Files, shown: str) -> Files:
    """The same chart, with each archive under a charts/ as a folder."""
    unpacked, size = {}, 0
    pending = list(reversed(files.items()))
    while pending:
        name, data = pending.pop()
        if (size := size + len(data)) > _MAX_BYTES:
            raise _too_large(shown)
        if _SUBCHART.fullmatch(name):
            inner = unpack(data, f"{shown}/{name}")
            pending += reversed([(f"{name}.d/{path}", content) for path, content in inner])
        else:
            unpacked[name] = data
    return unpacked


def own_path(name: str) -> str:
    """A file's path within the chart or subchart that it belongs to."""
    return re.sub(r"^(charts/[^/]+/)*", "", name)


def _too_large(shown: str) -> NodeimgError:
    remedy = "List what is no part of it in .helmignore."
    return NodeimgError(f"{shown} holds more than 100 MiB, Helm's limit for a chart", remedy)


def _ignore_rules(folder: Path) -> Callable[[Path], bool]:
    """As in Helm, unlike git: the first rule that hits decides, and `!` hits all but its match."""
    file = folder / ".helmignore"
    text = disk.read_file(file, None).decode("utf-8-sig", "replace") if file.is_file() else ""
    rules = [
        (rule.startswith("!"), rule.endswith("/"), _pattern(rule, Location(disk.shown(file), line)))
        for line, rule in enumerate([*map(str.strip, text.split("\n")), "templates/.?*"], 1)
        if rule and not rule.startswith("#")
    ]

    def ignores(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        return any(
            negated != bool(pattern.fullmatch(name) and (not only_folders or path.is_dir()))
            for negated, only_folders, pattern in rules
        )

    return ignores


def _pattern(rule: str, at: Location) -> re.Pattern[str]:
    """A rule with a slash is for the whole path, and any other for a name at any depth."""

    def translated(match: re.Match[str]) -> str:
        if match[3]:
            members = re.sub(r"\\(.)|([^-])", lambda one: re.escape(one[1] or one[2]), match[3])
            return f"[{match[2]}{members}]"
        return {"*": "[^/]*", "?": "[^/]", "[": "["}.get(match[4]) or re.escape(
            match[1] or match[4]
        )

    glob = rule.removeprefix("!").removesuffix("/")
    if "**" in glob:
        raise NodeimgError("Helm takes no ** in .helmignore", "Name the folder instead.", at=at)
    above = "" if "/" in glob else "(?:.*/)?"
    try:
        return re.compile(above + _WILDCARD.sub(translated, glob.removeprefix("/")), re.DOTALL)
    except re.error:
        raise NodeimgError("is not a valid pattern", "Check its [ and ].", at=at) from None
