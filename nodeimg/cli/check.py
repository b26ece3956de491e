"""`nodeimg validate` and `nodeimg lock`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from nodeimg.cli.options import image_options, open_project
from nodeimg.cli.output import counted, json_option, print_json, print_problems, print_table, say
from nodeimg.support.errors import ExitCode

if TYPE_CHECKING:
    from nodeimg.api.results import PinChange, Validation


@click.command()
@image_options()
@json_option
def validate(tags: Sequence[str], as_json: bool, **options: Any) -> None:
    """Check the addons without building.

    Needs no Docker engine, no image registry and no cluster, and never writes addons.lock.
    """
    with open_project(options) as project:
        result = project.validate(tags)
    if as_json:
        print_json(result)
    elif result.valid:
        _print_contents(result)
    print_problems(result.problems)
    if not result.valid:
        errors = sum(problem.severity == "error" for problem in result.problems)
        say(f"Found {counted(errors, 'error')}.", err=True)
        click.get_current_context().exit(ExitCode.INVALID)
    if not as_json:
        total = f"{counted(result.objects, 'object')} in {counted(len(result.addons), 'addon')}"
        say(f"Valid for Kubernetes {result.kubernetes}: {total}.")


def _print_contents(result: Validation) -> None:
    _print_list("Images to preload:", "  ", result.images)
    _print_list(
        "Named only in arguments, variables or configuration. To preload these too, add:\n"
        "  images:\n    extra:",
        "      - ",
        result.image_candidates,
    )
    unwatched = [f"{one.object}: {one.reason}" for one in result.unwatched]
    _print_list("Applied, but not watched for readiness:", "  ", unwatched)


def _print_list(title: str, prefix: str, items: Sequence[str]) -> None:
    if items:
        say("\n".join([title, *(prefix + item for item in items)]))


@click.command()
@image_options()
@click.option("--update", is_flag=True, help="Move the pins that NAME matches, or all of them.")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--prune", is_flag=True, help="Drop every pin that this run does not use.")
@json_option
def lock(
    tags: Sequence[str],
    update: bool,
    names: Sequence[str],
    prune: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Pin the base, URLs, charts, git commits and images in addons.lock.

    Pins that exist stay as they are without --update. NAME is an addon, an image, a URL, a chart,
    or a section such as `images`. Run it once for each --base to make one lock serve a matrix.
    """
    if names and not update:
        raise click.UsageError("A NAME says which pins to move, so it needs --update.")
    with open_project(options) as project:
        result = project.lock(tags, update=names or update, prune=prune)
    print_problems(result.problems)
    if as_json:
        print_json(result)
    else:
        print_table(map(_row, result.changes))
        say(f"Wrote {result.lock}" if result.changed else f"{result.lock} is up to date")


def _row(change: PinChange) -> tuple[str, str, str]:
    if change.old and change.new:
        return "moved", change.key, f"{change.old} -> {change.new}"
    return "added" if change.new else "dropped", change.key, change.new or ""
