"""`nodeimg wait`."""

from __future__ import annotations

import click

from nodeimg.cli.options import timeout_option
from nodeimg.cli.output import json_option, print_json, say


@click.command("wait")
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
def command(name: str, timeout: int | None, as_json: bool) -> None:
    """Follow a cluster's addons until all are ready."""
    from nodeimg.cli.addon_states import show_states
    from nodeimg.cluster.follow import follow, verdict
    from nodeimg.cluster.node import find_first_node

    status = show_states(follow(find_first_node(name), timeout))
    if as_json:
        print_json(status)
    if failure := verdict(status):
        raise failure
    if not as_json:
        say(status["report"])
