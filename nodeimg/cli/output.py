"""Results on stdout, problems on stderr."""

from __future__ import annotations

import json
from collections.abc import Iterable

import click

from nodeimg.errors import Problem

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        click.echo(f"{problem.severity}: {problem}", err=True)
        if problem.remedy:
            click.echo(f"  {problem.remedy}", err=True)
