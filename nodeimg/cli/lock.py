"""`nodeimg lock`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from nodeimg.cli.options import check, input_options, make_context
from nodeimg.cli.output import json_option, print_json, print_problems, print_table, say
from nodeimg.cli.targets import host_platform

if TYPE_CHECKING:
    from nodeimg.support.lock import Change


@click.command("lock")
@input_options
@click.option("--update", is_flag=True, help="Move the pins that NAME matches, or all of them.")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--prune", is_flag=True, help="Drop every pin that this run does not use.")
@json_option
def command(
    addons: str,
    update: bool,
    names: Sequence[str],
    prune: bool,
    base: str | None,
    sets: Sequence[str],
    locked: bool,
    offline: bool,
    as_json: bool,
) -> None:
    """Pin the base, URLs, charts, git commits and images in addons.lock.

    Pins that exist stay as they are without --update. NAME is an addon, an image, a URL, a chart,
    or a section such as `images`. Run it once for each --base to make one lock serve a matrix.
    """
    from nodeimg.cli.progress import show_progress
    from nodeimg.image.resolve import Resolver
    from nodeimg.oci.engine import Engine

    if names and not update:
        raise click.UsageError("A NAME says which pins to move, so it needs --update.")
    if locked and (update or prune):
        raise click.UsageError("--locked forbids the changes that --update and --prune make.")
    if update and offline:
        raise click.UsageError("--update makes requests, and --offline forbids them.")

    with show_progress() as progress:
        ctx = make_context(
            addons,
            progress,
            sets=sets,
            locked=locked,
            offline=offline,
            update=names or update or None,
        )
        with closing(Resolver(ctx, Engine(), lambda: [host_platform()])) as resolver:
            config, bundle = check(addons, sets, base, (), resolver, ctx)
            resolver.pin(config, bundle, ctx.lock.keys("bases") if update and not prune else ())
        changed = ctx.lock.save(prune=prune)

    print_problems(bundle.problems)
    if as_json:
        changes = [asdict(change) for change in ctx.lock.changes]
        print_json({"lock": str(ctx.lock.path), "changed": changed, "changes": changes})
    else:
        print_table(map(_row, ctx.lock.changes))
        say(f"Wrote {ctx.lock.path}" if changed else f"{ctx.lock.path} is up to date")


def _row(change: Change) -> tuple[str, str, str]:
    if change.old and change.new:
        return "moved", change.key, f"{change.old} -> {change.new}"
    return "added" if change.new else "dropped", change.key, change.new or ""
