"""Results on stdout, problems on stderr."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from nodeimg.support.errors import Location, Problem
from nodeimg.support.redaction import redact_text

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_ANNOTATIONS = {"error": "error", "warning": "warning"}

# Control characters but tab and newline, those that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What a GitHub runner takes for a command: `::` at the start of a line, `##[` anywhere.
_RUNNER_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    """`text` with no URL's credentials, and what a terminal or CI runner would obey spelled out."""
    text = redact_text(text).replace("\r\n", "\n")
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return _RUNNER_COMMAND.sub(r"\g<0>\\", text) if _on_github() else text


def say(text: str = "", *, err: bool = False) -> None:
    """Prints a line that may hold text from the input, a server or a cluster."""
    click.echo(printable(text), err=err)


def paint(text: str, colour: str) -> str:
    """Colours `text` for `click.echo`, which takes the colour off again outside a terminal."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return click.style(text, fg=colour, bold=True)


def print_json(value: object) -> None:
    from nodeimg.api.results import as_json

    click.echo(json.dumps(as_json(value), indent=2))


def print_table(rows: Iterable[Sequence[str]], *, indent: str = "") -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        click.echo(indent + "  ".join(padded).rstrip())


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        click.echo(format_problem(problem), err=True)


def format_problem(problem: Problem) -> str:
    """The lines for one problem, ending in an annotation on GitHub Actions."""
    label = paint(f"{problem.severity}:", _COLOURS[problem.severity])
    text = f"{problem}\n{problem.remedy}" if problem.remedy else str(problem)
    lines = f"{label} " + printable(text).replace("\n", "\n  ")
    if _on_github() and problem.severity in _ANNOTATIONS:
        lines += "\n" + _annotation(problem, text)
    return lines


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def human_size(size: int) -> str:
    """Decimal units, as Docker prints them."""
    value = float(size)
    for unit in ("B", "kB", "MB", "GB"):
        if value < 999.5 or unit == "GB":
            break
        value /= 1000
    return f"{value:.1f} {unit}" if unit != "B" and value < 99.95 else f"{value:.0f} {unit}"


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _annotation(problem: Problem, text: str) -> str:
    properties = {"title": "nodeimg", **_place_in_repository(problem.at)}
    listed = ",".join(
        f"{key}={_escape(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{_ANNOTATIONS[problem.severity]} {listed}::{_escape(text)}"


def _place_in_repository(at: Location | None) -> dict[str, str]:
    """GitHub wants a path from the repository's root, wherever nodeimg was started."""
    if at is None or not os.path.isfile(at.file):
        return {}
    path, root = Path(at.file).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    if not path.is_relative_to(root):
        return {}
    place = {"file": path.relative_to(root).as_posix()}
    return place if at.line is None else {**place, "line": str(at.line)}


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
