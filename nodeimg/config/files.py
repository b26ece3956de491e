"""`files`: what goes where on the node."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from nodeimg.config.located import Findings, Located
from nodeimg.config.model import FileSpec
from nodeimg.config.schema import fill_checked
from nodeimg.config.vars import Variables
from nodeimg.support.disk import missing, shown, walk
from nodeimg.support.errors import NodeimgError
from nodeimg.support.node_paths import ADDONS

_EMPTIED = "is emptied when a node starts"
_MOUNTED = "is mounted over when a node starts"
RESERVED = {
    "/kind": "belongs to kind",
    ADDONS: "belongs to nodeimg",
    **dict.fromkeys(("/run", "/tmp", "/var/run", "/var/lock"), _EMPTIED),
    **dict.fromkeys(("/proc", "/sys", "/dev", "/lib/modules", "/usr/lib/modules"), _MOUNTED),
    **dict.fromkeys(("/etc/hosts", "/etc/hostname", "/etc/resolv.conf"), _MOUNTED),
}


def resolve_files(
    configs: Sequence[Located], vars: Variables, findings: Findings
) -> tuple[FileSpec, ...]:
    """For one path on the node, the extending file wins."""
    chosen: dict[str, FileSpec] = {}
    for config in configs:
        own: dict[str, FileSpec] = {}
        for located in (item for item in config.get("files").items() if item.value):
            with findings.collect(located):
                for spec in _expand(fill_checked(located, vars, "/properties/files/items")):
                    if (first := own.setdefault(spec.to, spec)) is not spec:
                        raise located.error(f"{spec.to} is also written by line {first.at.line}")
        chosen |= own
    for spec in chosen.values():
        for parent in map(str, PurePosixPath(spec.to).parents):
            if parent in chosen:
                message = f"{parent} cannot be a folder, since {chosen[parent].at} makes it a file"
                findings.add(NodeimgError(message, at=spec.at))
    return tuple(chosen.values())


def _expand(entry: Located) -> Iterator[FileSpec]:
    source, to = entry["from"].file, entry["to"]
    if not to.build_text.startswith("/"):
        raise to.error("`to` must be an absolute path")
    if source.is_dir():
        pairs = [(file, f"{to.text}/{file.relative_to(source)}") for file in walk(source)]
        if not pairs:
            raise entry["from"].error(f"{shown(source)} holds no file")
    elif source.is_file():
        pairs = [(source, to.text + source.name if to.text.endswith("/") else to.text)]
    else:
        raise missing(source, entry["from"].at)
    for file, path in pairs:
        secrets = entry.value.get("bakeSecrets", False)
        yield FileSpec(file, _destination(path, to), _mode(entry, file), entry.at, secrets)


def _destination(text: str, to: Located) -> str:
    path = posixpath.normpath("/" + text.lstrip("/"))
    for refused, why in RESERVED.items():
        if PurePosixPath(path).is_relative_to(refused):
            raise to.error(f"cannot write {path}: {refused} {why}", "Choose another path.")
    if path == "/" or not path.isprintable() or "/.wh." in path:
        raise to.error(f"an image cannot hold a file named {path!r}")
    return path


def _mode(entry: Located, file: Path) -> int:
    if "mode" not in entry.value:
        if not file.is_file():
            raise missing(file, entry.at)
        return 0o755 if file.stat().st_mode & 0o100 else 0o644
    located = entry["mode"]
    if re.fullmatch(r"(0o?)?[0-7]{3,4}", located.text):
        mode = int(located.text, 8)
        # Kubernetes writes 0644 as 420, which as octal would give the group more than the owner.
        if located.text.startswith("0") or not (mode >> 3 | mode) & ~(mode >> 6) & 0o7:
            return mode
    raise located.error(
        f"mode {located.text} does not look octal", 'Write it like "0644" or "0755".'
    )
