"""Bringing a running cluster's plan to that of an addons file. The node's runner does the rest."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import orjson

from nodeimg.cluster.apply_session import NodeSession, node_scripts, session
from nodeimg.cluster.apply_state import read_state
from nodeimg.cluster.apply_update import Changes, Update, Wanted, check_names, input_files
from nodeimg.cluster.node import Node
from nodeimg.support import node_paths

__all__ = ["Changes", "apply_plan", "give_inputs", "start_addons"]


def apply_plan(
    link: NodeSession,
    files: Mapping[str, bytes],
    *,
    project: str,
    owns_baked: bool,
    only: Sequence[str],
    start: Sequence[str],
    inputs: Mapping[str, str],
    stale_images: Collection[str],
    send_images: Callable[[], None],
    dry_run: bool,
    missing: Collection[str] = (),
) -> Changes:
    """Returns once the node has begun, so that `follow` sees this run and no earlier one.

    `project` identifies the addons file, and `owns_baked` says that the node's image was built from
    it. `send_images` is about to change what the tags in `stale_images` stand for. `missing` are
    the labels of objects that somebody has deleted, which are applied again.
    """
    state = read_state(link, dry_run=dry_run)
    wanted = Wanted(files, project, owns_baked, only, start, inputs, stale_images, missing)
    update = Update(state, wanted)
    if not dry_run:
        if stale_images:
            link.send({"state/epochs": orjson.dumps(update.epochs)})
            link.ask("store")
        send_images()
    if not update.is_needed():
        return Changes()
    if not dry_run:
        # From here on, no run creates objects that the removal would miss.
        link.ask("stop")
    update.plan_removal()
    if not dry_run:
        link.send(node_scripts() | update.payload())
        link.ask("commit")
    return update.changes()


def give_inputs(node: Node, values: Mapping[str, str]) -> None:
    """May be called as soon as the node's container runs."""
    if values:
        with session(node) as link:
            link.send(input_files(values))
            link.ask("store")
            link.ask("reread_inputs")


def start_addons(node: Node, names: Sequence[str]) -> None:
    """Starts manual addons of the node's plan, and returns at once."""
    with session(node) as link:
        index = read_state(link, dry_run=True).index
    check_names("addon", names, [addon["name"] for addon in index["addons"]])
    if any(addon["name"] in names and addon["start"] == "manual" for addon in index["addons"]):
        node.run(node_paths.START, "--no-wait", *names)
