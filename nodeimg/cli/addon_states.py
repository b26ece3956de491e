"""Each addon's state as it changes: a live table on a terminal, plain lines anywhere else."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from nodeimg.cli.output import printable, say
from nodeimg.cli.progress import is_watched
from nodeimg.cluster.follow import Status

if TYPE_CHECKING:
    from rich.table import Table

_COLOURS = {"ready": "green", "failed": "red", "timeout": "red", "running": "cyan"}


def show_states(statuses: Iterable[Status]) -> Status:
    """Returns the last status."""
    return _live(statuses) if is_watched() else _lines(statuses)


def _lines(statuses: Iterable[Status]) -> Status:
    start = time.monotonic()
    shown: dict[str, str] = {}
    for status in statuses:
        for addon in status["addons"]:
            name, state = addon["name"], addon["state"]
            if state not in ("pending", shown.get(name)):
                shown[name] = state
                took = (
                    "" if state in ("running", "not-started") else f" in {addon['seconds']:.1f} s"
                )
                say(f"[{time.monotonic() - start:5.1f} s] {name}: {state}{took}", err=True)
    return status


def _live(statuses: Iterable[Status]) -> Status:
    from rich.console import Console
    from rich.live import Live

    latest: Status = {"addons": []}
    with Live(get_renderable=lambda: _table(latest), console=Console(stderr=True)):
        for status in statuses:
            latest = status
    return latest


def _table(status: Status) -> Table:
    from rich.table import Column, Table
    from rich.text import Text

    table = Table.grid(
        Column(no_wrap=True),
        Column(width=11),
        Column(justify="right", width=7),
        Column(no_wrap=True, overflow="ellipsis", ratio=1),
        padding=(0, 2),
        expand=True,
    )
    for addon in status["addons"]:
        state, seconds = addon["state"], _seconds(addon)
        causes = addon["causes"] if "report" not in status else []
        detail = "".join(f"{cause['object']}: {cause['message']}" for cause in causes[:1])
        table.add_row(
            addon["name"],
            Text(state, _COLOURS.get(state, "dim")),
            f"{seconds:.1f} s" if seconds else "",
            Text(printable(detail).partition("\n")[0], "dim"),
        )
    return table


def _seconds(addon: dict[str, Any]) -> float:
    now = time.time()
    return float(addon["seconds"] + max(0, now - addon.get("runningSince", now)))
