"""Each addon's state as it changes: a live table on a terminal, plain lines anywhere else."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from nodeimg.cli.output import printable, say

if TYPE_CHECKING:
    from rich.table import Table

Status = Mapping[str, Any]

_COLOURS = {"ready": "green", "failed": "red", "timeout": "red", "running": "cyan"}


@contextmanager
def state_lines() -> Iterator[Callable[[Status], None]]:
    start = time.monotonic()
    shown: dict[str, str] = {}

    def show(status: Status) -> None:
        for addon in status["addons"]:
            name, state = addon["name"], addon["state"]
            if state not in ("pending", "manual", shown.get(name)):
                shown[name] = state
                timed = state not in ("running", "not-started")
                took = f" in {addon['seconds']:.1f} s" if timed else ""
                say(f"[{time.monotonic() - start:5.1f} s] {name}: {state}{took}", err=True)

    yield show


@contextmanager
def state_table() -> Iterator[Callable[[Status], None]]:
    from rich.console import Console
    from rich.live import Live

    latest: dict[str, Status] = {"status": {"addons": []}}
    with Live(get_renderable=lambda: _table(latest["status"]), console=Console(stderr=True)):
        yield lambda status: latest.update(status=status)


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
