"""Progress on stderr: bars on a terminal, plain lines anywhere else."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click

from nodeimg.cli.addon_states import Status, state_lines, state_table
from nodeimg.cli.output import format_problem, human_size, paint, printable
from nodeimg.support.errors import Problem
from nodeimg.support.progress import Progress

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

# Work that ends sooner is not shown, so a run that the cache answers stays quiet.
QUIET_SECONDS = 0.25
HEARTBEAT_SECONDS = 10
MAX_BARS = 12


@dataclass(eq=False)
class _Task:
    title: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def amount(self) -> str:
        if self.total and self.done < self.total:
            return f"{human_size(self.done)} of {human_size(self.total)}"
        return human_size(self.done) if self.done else ""

    def __str__(self) -> str:
        details = ", ".join(filter(None, (self.amount, f"{self.seconds:.1f} s")))
        return f"{self.title} ({details})"


class _Lines(Progress):
    """A line when a task ends, and one now and then while it lasts."""

    interval: float = HEARTBEAT_SECONDS

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._tasks: list[_Task] = []
        self._closed = threading.Event()
        threading.Thread(target=self._keep_time, daemon=True).start()

    def note(self, text: str) -> None:
        self._print(printable(text))

    def warn(self, text: str) -> None:
        self._print(format_problem(Problem(text, severity="warning")))

    @contextmanager
    def task(self, title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        task = _Task(printable(title).replace("\n", " "), total)

        def advance(size: int) -> None:
            with self._lock:
                task.done += size

        with self._lock:
            self._tasks.append(task)
        try:
            yield advance
        finally:
            with self._lock:
                self._tasks.remove(task)
        if self._leaves_a_line(task):
            self._print(f"{paint('done', 'green')} {task}")

    def addons(self) -> AbstractContextManager[Callable[[Status], None]]:
        return state_lines()

    def close(self) -> None:
        self._closed.set()

    def _leaves_a_line(self, task: _Task) -> bool:
        return task.seconds >= QUIET_SECONDS

    def _keep_time(self) -> None:
        while not self._closed.wait(self.interval):
            with self._lock:
                if not self._closed.is_set():
                    self._show([task for task in self._tasks if task.seconds >= QUIET_SECONDS])

    def _show(self, tasks: list[_Task]) -> None:
        for task in tasks:
            self._print(f" ... {task}")

    def _print(self, line: str) -> None:
        with self._lock:
            if not self._closed.is_set():
                self._write(line)

    def _write(self, line: str) -> None:
        click.echo(line, err=True)


class _Bars(_Lines):
    """A bar for each running task, under the lines. rich is loaded only when one is needed."""

    interval = 0.1
    _live: Live | None = None

    def addons(self) -> AbstractContextManager[Callable[[Status], None]]:
        with self._lock:
            self._clear()
        return state_table()

    def close(self) -> None:
        with self._lock:
            super().close()
            self._clear()

    def _leaves_a_line(self, task: _Task) -> bool:
        """A line for each transfer would push notes and warnings off the screen."""
        return task.total is None and super()._leaves_a_line(task)

    def _show(self, tasks: list[_Task]) -> None:
        if not tasks:
            self._clear()
            return
        from rich.console import Console
        from rich.live import Live

        if self._live is None:
            console = Console(stderr=True)
            self._live = Live(console=console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(_draw(tasks, self._live.console.width), refresh=True)

    def _write(self, line: str) -> None:
        self._clear()
        super()._write(line)

    def _clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


def _draw(tasks: list[_Task], columns: int) -> RenderableType:
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table
    from rich.text import Text

    bar, amount, seconds, gaps = 12, 18, 5, 3
    # The ^C that a terminal echoes must fit on the last line, or the bars are not all erased.
    title = min(max(columns - bar - amount - seconds - gaps - len("^C "), 10), 80)
    table = Table.grid(
        Column(no_wrap=True, width=title),
        Column(width=bar),
        Column(no_wrap=True, justify="right", width=amount),
        Column(no_wrap=True, justify="right", width=seconds),
        padding=(0, 1),
    )
    for task in tasks[:MAX_BARS]:
        table.add_row(
            Text(_shorten(task.title, title)),
            ProgressBar(task.total or None, task.done, width=bar),
            task.amount,
            f"{task.seconds:.0f} s",
        )
    if len(tasks) > MAX_BARS:
        table.add_row(f"and {len(tasks) - MAX_BARS} more")
    return table


def _shorten(title: str, width: int) -> str:
    """Keeps the first word and the end, which tell one image or URL from another."""
    if len(title) <= width:
        return title
    start = title.partition(" ")[0][: width // 2] + " …"
    return start + title[len(start) - width :]


def is_watched() -> bool:
    """Whether stderr is a terminal that can be redrawn."""
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Print results after this ends: until then the bars own the bottom of the screen."""
    with closing(_Bars() if is_watched() else _Lines()) as progress:
        yield progress
