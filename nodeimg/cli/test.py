"""`nodeimg test` and `nodeimg learn`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import click

from nodeimg.cli.options import (
    addons_option,
    config_option,
    from_option,
    image_options,
    name_option,
    open_project,
    rollout_options,
    set_option,
)
from nodeimg.cli.output import json_option, print_json, print_problems, say


class _WithCommand(click.Command):
    """Keeps all that follows `--` for the user's command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = args[end + 1 :]
        return rest


@click.command(cls=_WithCommand)
@click.argument("image", required=False, metavar="[IMAGE] [-- COMMAND...]")
@image_options()
@config_option
@from_option
@rollout_options
@click.option("--learn", is_flag=True, help="Add the images that were pulled to images.extra.")
@json_option
def test(command: Sequence[str], learn: bool, as_json: bool, **options: Any) -> None:
    """Boot the addons, or IMAGE, in a throwaway cluster, and run COMMAND against it.

    Exits as COMMAND does. With none, fails if a node pulls what images.skip does not allow.
    """
    addons, stdout = options["addons"], sys.stderr if as_json else None
    with open_project(options) as project:
        trial = project.test(command, learn=learn, stdout=stdout, **options)
    print_problems(trial.problems)
    if learn:
        _say_learned(addons, trial.learned, err=True)
    if trial.logs:
        say(f"The cluster's logs are in {trial.logs}.", err=True)
    if as_json:
        print_json(trial)
    else:
        ran = f"{trial.image} ({(trial.image_id or '').removeprefix('sha256:')[:12]})"
        times = (
            f"cluster created in {trial.create_seconds} s, addons ready at {trial.ready_seconds} s"
        )
        end = f", the command exited with {trial.exit_code}" if command else ""
        end += "" if command or learn else ", no unexpected pull"
        say(f"{ran} {'passed' if trial.passed else 'failed'}: {times}{end}.", err=bool(command))
    if trial.exit_code:
        click.get_current_context().exit(trial.exit_code)


@click.command()
@addons_option
@set_option
@name_option
@json_option
def learn(name: str | None, as_json: bool, **options: Any) -> None:
    """Add the images that a cluster's nodes had to pull to images.extra."""
    with open_project(options) as project:
        learned = project.cluster(name).learn()
    if as_json:
        print_json(learned)
    else:
        _say_learned(str(learned.addons), learned.added, err=False)


def _say_learned(file: str, added: Sequence[str], *, err: bool) -> None:
    lines = [f"Added to images.extra in {file}:", *(f"  {image}" for image in added)]
    say("\n".join(lines) if added else f"The nodes pulled nothing that {file} lacks.", err=err)
