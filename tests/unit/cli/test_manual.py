"""docs/commands.md against the commands themselves."""

import re
from pathlib import Path

import click
import pytest

from nodeimg.cli.main import COMMANDS, cli
from nodeimg.support.errors import ExitCode

MANUAL = (Path(__file__).parents[3] / "docs" / "commands.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^## ([^\n]*)\n(.*?)(?=^## |\Z)", MANUAL))


def options_of(command):
    own = {name for p in command.params if isinstance(p, click.Option) for name in p.opts}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_described(name):
    shared = [text for title, text in SECTIONS.items() if title.endswith(" options")]
    text = SECTIONS[name] + "".join(text for text in shared if f"`{name}`" in text)
    described = set(re.findall(r"[`\[](--?[a-z][a-z-]*)", text))
    assert options_of(cli.get_command(None, name)) - {"--json"} <= described


def test_each_exit_code_is_described():
    described = re.findall(r"(?m)^\| (\d+) ", SECTIONS["Exit codes"])
    assert list(map(int, described)) == [0, *ExitCode]
