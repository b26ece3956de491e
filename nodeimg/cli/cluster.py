"""`nodeimg up`, `apply`, `wait` and `down`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodeimg.cli.options import (
    addons_option,
    config_option,
    from_option,
    image_options,
    name_option,
    open_project,
    project_options,
    rollout_options,
    timeout_option,
)
from nodeimg.cli.output import human_size, json_option, print_json, print_problems, print_table, say

if TYPE_CHECKING:
    from nodeimg.api.results import Applied

_MAX_LISTED = 40


@click.command()
@image_options()
@name_option
@config_option
@from_option
@rollout_options
@json_option
def up(as_json: bool, **options: Any) -> None:
    """Create the cluster with its addons, or bring it up to date, and wait until they work.

    kubectl then points at it. A cluster that exists is never deleted.
    """
    with open_project(options) as project:
        cluster = project.up(**options, use_context=True)
    assert cluster.applied
    _show(cluster.applied, as_json, dry_run=False)


@click.command()
@click.argument("only", nargs=-1, metavar="[ADDON]...")
@project_options
@name_option
@click.option("--dry-run", is_flag=True, help="Only list what would change.")
@rollout_options
@json_option
def apply(only: Sequence[str], name: str | None, as_json: bool, **options: Any) -> None:
    """Bring a running kind cluster to addons.yaml, and wait.

    Sends changed images, applies changed addons and removes what is gone. With ADDON, only those.
    """
    with open_project(options) as project:
        applied = project.cluster(name).apply(only, **options)
    _show(applied, as_json, dry_run=options["dry_run"])


@click.command()
@click.option(
    "--name",
    default="kind",
    envvar="KIND_CLUSTER_NAME",
    metavar="CLUSTER",
    show_default=True,
    help="The kind cluster.",
)
@timeout_option
@json_option
def wait(name: str, timeout: int | None, as_json: bool) -> None:
    """Wait until a cluster's addons work."""
    from nodeimg.api.cluster import Cluster
    from nodeimg.cli.progress import show_progress

    with show_progress() as progress:
        verdict = Cluster(name, progress=progress).wait(timeout)
    if as_json:
        print_json(verdict)
    else:
        say(verdict.report)


@click.command()
@addons_option
@name_option
@config_option
@json_option
def down(addons: str, name: str | None, config: Path | None, as_json: bool) -> None:
    """Delete the cluster."""
    with open_project({"addons": addons}) as project:
        cluster = project.cluster(name, config=config)
        deleted = cluster.delete()
    if as_json:
        print_json({"cluster": cluster.name, "deleted": deleted})
    else:
        say(f"Deleted {cluster.name}" if deleted else f"There is no cluster named {cluster.name}")


def _show(applied: Applied, as_json: bool, *, dry_run: bool) -> None:
    print_problems(applied.problems)
    if as_json:
        print_json(applied)
        return
    rows = _rows(applied)
    print_table(rows if dry_run else rows[:_MAX_LISTED])
    if dry_run:
        say("That is what would change." if rows else "Nothing would change.", err=True)
        return
    if len(rows) > _MAX_LISTED:
        say(f"and {len(rows) - _MAX_LISTED} more")
    sent = f", with {human_size(applied.bytes_sent)} of layers" if applied.bytes_sent else ""
    did = "Created" if applied.created else "Updated" if rows else "Nothing changed in"
    say(f"{did} the cluster {applied.cluster} ({applied.seconds:.1f} s{sent}).")
    if applied.verdict:
        say(applied.verdict.report)


def _rows(applied: Applied) -> list[tuple[str, str]]:
    rows = [("send", f"image {name}") for name in applied.images_sent]
    if changes := applied.changes:
        rows += [("create", name) for name in changes.created]
        rows += [("change", name) for name in changes.changed]
        rows += [("restart", name) for name in changes.restarted]
        rows += [("remove", name) for name in changes.removed]
    return rows
