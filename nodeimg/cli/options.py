"""The options of every command that reads addons.yaml."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

if TYPE_CHECKING:
    from nodeimg.context import Context
    from nodeimg.progress import Progress

addons_option = click.option(
    "--addons",
    default="addons.yaml",
    show_default=True,
    metavar="FILE",
    help="The file that lists the addons; - reads it from stdin.",
)
set_option = click.option(
    "--set",
    "sets",
    multiple=True,
    metavar="NAME=VALUE",
    help="Give ${vars.NAME} this value. May be repeated.",
)
base_option = click.option(
    "--base", metavar="IMAGE", help="The node image to build on, whatever addons.yaml says."
)
locked_option = click.option("--locked", is_flag=True, help="Fail rather than change addons.lock.")
offline_option = click.option("--offline", is_flag=True, help="Use the cache and make no request.")


def make_context(
    addons: str,
    progress: Progress,
    *,
    sets: Sequence[str] = (),
    locked: bool = False,
    offline: bool = False,
    update: Literal[True] | Collection[str] | None = None,
) -> Context:
    """The lock lies beside `addons`, or in the working folder for stdin."""
    from nodeimg.cache import Cache
    from nodeimg.context import Context
    from nodeimg.lock import LOCK_NAME, Lock
    from nodeimg.net import Http

    path = Path(addons)
    folder = path.parent if path.is_file() and not addons.startswith("/dev/") else Path()
    config = path.name if path.is_file() and not sets else None
    lock = Lock(folder / LOCK_NAME, locked=locked, update=update, config=config)
    return Context(Cache(), lock, Http(offline=offline), progress)
