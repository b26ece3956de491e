"""`nodeimg init` and `nodeimg completion`: setting up."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from nodeimg.cli.catalog import complete_name
from nodeimg.cli.options import open_project, set_option
from nodeimg.cli.output import json_option, print_json, say
from nodeimg.support.resources import ADDONS_SCHEMA


@click.command()
@click.argument("names", nargs=-1, metavar="[ADDON]...", shell_complete=complete_name)
@click.option(
    "--addons",
    type=click.Path(dir_okay=False, path_type=Path),
    default="addons.yaml",
    show_default=True,
    help="The file to write; the others go beside it.",
)
@click.option("--kind-config", is_flag=True, help="Also write a kind.yaml that suits the addons.")
@set_option
@click.option("--schema", is_flag=True, help="Only print the JSON Schema of addons.yaml.")
@json_option
def init(
    names: tuple[str, ...],
    addons: Path,
    kind_config: bool,
    sets: Sequence[str],
    schema: bool,
    as_json: bool,
) -> None:
    """Write a starter addons.yaml.

    Each ADDON is a name from `nodeimg catalog`. No file is ever overwritten: with --kind-config,
    an addons.yaml that is already there is read instead.
    """
    if schema:
        click.echo(ADDONS_SCHEMA.read_bytes(), nl=False)
        return
    with open_project({"addons": addons, "sets": sets}) as project:
        starter = project.init(names, kind_config=kind_config)
    if as_json:
        print_json(starter)
    else:
        say(f"Wrote {', '.join(map(str, starter.written))}. Next:\n  " + "\n  ".join(starter.next))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes nodeimg in a shell.

    \b
    For example, in ~/.bashrc:
      eval "$(nodeimg completion bash)"
    """
    from click.shell_completion import shell_complete

    root = ctx.find_root().command
    shell_complete(root, {}, "nodeimg", "_NODEIMG_COMPLETE", f"{shell}_source")
