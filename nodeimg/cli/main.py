"""The `nodeimg` command group, and the one place where failures become messages."""

from __future__ import annotations

import sys
from importlib import import_module

import click

from nodeimg import __version__
from nodeimg.cli.output import print_problems
from nodeimg.errors import ExitCode, NodeimgError, Problem

COMMANDS = (
    "init",
    "catalog",
    "validate",
    "lock",
    "build",
    "render",
    "wait",
    "test",
    "inspect",
    "cache",
)


class _Commands(click.Group):
    """Imports a command's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"nodeimg.cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="nodeimg")
def cli() -> None:
    """Bake addons and their container images into a kind node image."""


def main() -> None:
    try:
        sys.exit(cli.main(prog_name="nodeimg", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(ExitCode.INTERRUPTED)
    except NodeimgError as error:
        print_problems(error.problems)
        sys.exit(error.code)
    except OSError as error:
        print_problems([Problem(str(error))])
        sys.exit(ExitCode.UNAVAILABLE)
