"""An addon's `script`: its text, from addons.yaml or from a file, and what is wrong with it."""

from __future__ import annotations

import io
import posixpath
import re
import shutil
from collections.abc import Sequence

from nodeimg.config.located import Findings, Located
from nodeimg.config.model import FileSpec
from nodeimg.config.schema import fill_checked
from nodeimg.config.vars import Variables
from nodeimg.support.disk import read_file, shown
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.placeholders import as_text, substitute
from nodeimg.support.progress import Progress

_RUNS_RELATIVE_PATH = re.compile(
    r"(?:(?:bash|sh|source|\.) +)?(?P<path>[\w.][\w.-]*(?:/[\w./-]+|\.sh|\.bash))(?: .*)?"
)
_OTHER_INTERPRETER = re.compile(r"#!(?!.*\b(?:ba|da)?sh\b).*/")
_SYNTAX_ERROR = re.compile(r"line ([0-9]+): (?!warning)(.*)")
# Bash quotes the word at fault. Only a word of its own grammar is sure to be no secret.
_OTHER_WORD = re.compile(r" ?`(?!(?:\W+|then|else|elif|fi|do|done|esac|in|newline)').*'")


def read_script(
    given: Located, vars: Variables, baked: Sequence[FileSpec], progress: Progress
) -> tuple[str, str]:
    """The text with its variables filled, and as it was written."""
    if isinstance(given.value, dict):
        path = fill_checked(given, vars, "/$defs/addon/properties/script")["path"]
        written, start = _read(path), Location(shown(path.file), 1)
    else:
        written, start = given.text, given.first_line
    text = _filled(written, start, vars)
    if not text.strip():
        raise NodeimgError("the script is empty", at=start)
    if "\0" in text:
        raise NodeimgError("the script holds a NUL, which bash cannot read", at=start)
    if _OTHER_INTERPRETER.match(text):
        raise NodeimgError(
            "the first line names another interpreter, but a script is run by bash",
            "Write it in bash, or run it in a Job whose image has that interpreter.",
            at=start,
        )
    if not isinstance(given.value, dict):
        _refuse_local_path(text, start, baked)
    _check_syntax(text, start, progress)
    return text, written


def _read(path: Located) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_file(path.file, path.at)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        at = Location(shown(path.file), error.object.count(b"\n", 0, error.start) + 1)
        raise NodeimgError("is not UTF-8 text", "Save it as UTF-8.", at=at) from None


def _filled(written: str, start: Location, vars: Variables) -> str:
    findings = Findings()
    lines = []
    for index, line in enumerate(written.split("\n")):
        with findings.collect():
            # The line break keeps a lone variable from taking its value's type.
            lines.append(as_text(substitute(f"{line}\n", vars, _line(start, index + 1))))
    findings.raise_any()
    return "".join(lines)[:-1]


def _refuse_local_path(text: str, at: Location, baked: Sequence[FileSpec]) -> None:
    if not (match := _RUNS_RELATIVE_PATH.fullmatch(text.strip())):
        return
    path = match["path"]
    if not any(file.to.endswith(f"/{posixpath.normpath(path)}") for file in baked):
        raise NodeimgError(
            f"a script runs on the node, which has no {path}",
            f"To run that file of yours, write `script: {{path: {path}}}`. "
            "For a program on the node, give its absolute path.",
            at=at,
        )


def _check_syntax(text: str, start: Location, progress: Progress) -> None:
    """Asks this machine's bash, which runs none of the text. Without one, the node tells."""
    from nodeimg.support.tools import ToolFailed, run_tool

    if not (bash := shutil.which("bash")):
        return
    try:
        run_tool([bash, "-n", "-O", "extglob"], env={"LC_ALL": "C"}, stdin=text.encode())
    except ToolFailed as failure:
        found = _SYNTAX_ERROR.search(failure.said)
        cause = _OTHER_WORD.sub("", found[2]) if found else "syntax error"
        number = min(int(found[1]) if found else 1, text.rstrip().count("\n") + 1)
        message, at = f"bash cannot read the script: {cause}", _line(start, number)
        # macOS ships bash 3, which lacks syntax that the node's bash 5 has.
        if int(run_tool([bash, "-c", "echo $BASH_VERSINFO"], env={})) >= 4:
            raise NodeimgError(message, at=at) from None
        progress.warn(f"{at}: this machine's old {message}")


def _line(start: Location, number: int) -> Location:
    return Location(start.file, (start.line or 1) + number - 1)
