"""One addons.yaml and those that it extends, parsed and checked against the schema."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from nodeimg.config import schema
from nodeimg.config.located import Findings, Located
from nodeimg.support.disk import read_file, read_limited, shown
from nodeimg.support.errors import Location, NodeimgError, Problem
from nodeimg.support.placeholders import as_text
from nodeimg.support.yaml import scalars
from nodeimg.support.yaml.documents import Document, load_documents

STDIN = "-"

# Helm and kubectl give these their meaning, so their numbers are read as those tools read them.
_FOREIGN = ("values", "patch")


def read_chain(path: str, findings: Findings) -> list[Located]:
    """The files, the most extended first. Parts that break the schema are reported and left out."""
    chain = [_read_first(path, findings)]
    seen = [] if path == STDIN else [Path(path).resolve()]
    while (parent := chain[0].get("extends")).value:
        try:
            chain.insert(0, _read_parent(parent, seen, findings))
        except NodeimgError as error:
            findings.add(error)
            findings.raise_any()
    return chain


def _read_first(path: str, findings: Findings) -> Located:
    if path == STDIN:
        at = Location("<stdin>")
        return _parse(read_limited(sys.stdin.buffer, at), at, Path(), findings)
    file = Path(path)
    if not file.exists():
        other = file.with_suffix(".yml" if file.suffix == ".yaml" else ".yaml")
        remedy = "`nodeimg init` writes one, and --addons names another."
        raise NodeimgError(
            f"{path} does not exist",
            f"Did you mean --addons {other}?" if other.exists() else remedy,
        )
    return _parse(read_file(file, None), Location(shown(file)), folder_of(path), findings)


def folder_of(path: str) -> Path:
    """What a config's paths are relative to: its folder, or for a pipe the working one."""
    is_file = path != STDIN and Path(path).is_file() and not path.startswith("/dev/fd/")
    return Path(path).parent if is_file and path != "/dev/stdin" else Path()


def _read_parent(named: Located, seen: list[Path], findings: Findings) -> Located:
    if "://" in named.text or "${" in named.text:
        raise named.error("`extends` takes the plain path of a local file")
    file = named.file
    data = read_file(file, named.at)
    if file.resolve() in seen:
        circle = [*seen[seen.index(file.resolve()) :], file]
        raise named.error(f"`extends` goes in a circle: {' -> '.join(map(shown, circle))}")
    seen.append(file.resolve())
    return _parse(data, Location(shown(file)), file.parent, findings)


def _parse(data: bytes, at: Location, folder: Path, findings: Findings) -> Located:
    documents = load_documents(data, at)
    if not documents:
        return Located({}, at, folder)
    first = documents[0]
    if isinstance(first.value, dict) and {"apiVersion", "kind"} <= first.value.keys():
        raise NodeimgError(
            f"this is a {first.value['kind']} object, not a list of addons",
            "--addons takes a file such as `nodeimg init` writes; list manifests in that file.",
            at=first.at(),
        )
    if len(documents) > 1:
        raise NodeimgError(
            "a second YAML document starts here",
            "Remove the `---`, or indent it if it belongs to an inline manifest.",
            at=documents[1].at(),
        )
    findings.problems += _misread(data, at)
    root = Located(_as_typed(first.value, first, ()), first, folder)
    return replace(root, value=schema.sound_part(root, findings))


def _as_typed(value: Any, document: Document, path: tuple[str | int, ...]) -> Any:
    """A number that would not print as it was typed (1.30, 0644) becomes that text."""
    if path and path[-1] in _FOREIGN and "vars" not in path:
        return value
    if isinstance(value, dict):
        return {key: _as_typed(item, document, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_typed(item, document, (*path, index)) for index, item in enumerate(value)]
    if type(value) in (int, float) and (typed := document.text_of(path)):
        return value if typed == as_text(value) else typed
    return value


def _misread(data: bytes, at: Location) -> Iterator[Problem]:
    """What YAML takes silently, though hardly as it was meant."""
    try:
        pending = [(root, False) for root in yaml.compose_all(data, yaml.CBaseLoader)]
    except yaml.YAMLError:
        return  # JSON that is not YAML, or an anchor defined twice: kubectl's rules allow both.
    seen = set()
    while pending:
        part, in_vars = pending.pop()
        if (id(part), in_vars) in seen:
            continue
        seen.add((id(part), in_vars))
        if isinstance(part, yaml.MappingNode):
            yield from _repeated_keys(part, at)
            for key, value in part.value:
                pending += [(key, in_vars), (value, in_vars or key.value == "vars")]
        elif isinstance(part, yaml.SequenceNode):
            pending += [(item, in_vars) for item in part.value]
        elif in_vars and isinstance(part, yaml.ScalarNode) and _is_unclear_boolean(part):
            yield Problem(
                f"YAML reads `{part.value}` as {as_text(scalars.plain(part.value))}",
                Location(at.file, part.start_mark.line + 1),
                "Quote it if it is text. Else write true or false.",
            )


def _repeated_keys(mapping: yaml.MappingNode, at: Location) -> Iterator[Problem]:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        line = key.start_mark.line + 1
        if key.value in lines and key.value != "<<":
            yield Problem(
                f"`{key.value}` is given twice, here and on line {lines[key.value]}",
                Location(at.file, line),
                "Keep one of them. If a new list item starts here, put `- ` before it.",
            )
        lines.setdefault(key.value, line)


def _is_unclear_boolean(scalar: yaml.ScalarNode) -> bool:
    word = scalar.value.lower()
    unclear = word in ("y", "n", "yes", "no", "on", "off") and not scalar.style
    return unclear and isinstance(scalars.plain(scalar.value), bool)
