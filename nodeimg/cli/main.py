"""The `nodeimg` command group, and the one place where failures become messages."""

from __future__ import annotations

import gc
import io
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from itertools import takewhile
from typing import Any

import click

from nodeimg import __version__
from nodeimg.cli.output import print_json, print_problems, say
from nodeimg.support.errors import ExitCode, NodeimgError, Unavailable
from nodeimg.support.spelling import closest

# Each command's module and function.
COMMANDS = {
    "init": "init.init",
    "up": "cluster.up",
    "apply": "cluster.apply",
    "wait": "cluster.wait",
    "down": "cluster.down",
    "test": "test.test",
    "learn": "test.learn",
    "catalog": "catalog.show_catalog",
    "validate": "check.validate",
    "lock": "check.lock",
    "build": "build.build",
    "render": "build.render",
    "inspect": "inspect.inspect",
    "cache": "cache.command",
    "completion": "init.completion",
}

FIRST_STEPS = """\b
First steps:
  nodeimg init cert-manager metallb metrics-server
  nodeimg up

\b
Or, with plain kind:
  nodeimg build -t my-node
  kind create cluster --image my-node
  nodeimg wait
"""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Commands(click.Group):
    """Imports a command's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function = COMMANDS[cmd_name].split(".")
        command: click.Command = getattr(import_module(f"nodeimg.cli.{module}"), function)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            close = closest(args[0], COMMANDS, likeness=0.6)
            hint = f" Did you mean {close!r}?" if close else ""
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """click would end in silence on any broken pipe, and take any EOFError for Ctrl-C."""
        try:
            return super().invoke(ctx)
        except (OSError, EOFError) as error:
            if isinstance(error, BrokenPipeError) and _reader_has_left():
                ctx.exit(ExitCode.CLOSED_PIPE)
            raise Unavailable(_describe(error)) from error


@click.group(
    cls=_Commands,
    epilog=FIRST_STEPS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="nodeimg")
def cli() -> None:
    """Bake addons and their container images into a kind node image."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Manifests are millions of values with no cycle, which the collector would scan many times.
    gc.set_threshold(1_000_000, 100, 100)
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt_once)
    try:
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    except BrokenPipeError:
        code = ExitCode.CLOSED_PIPE
    if code == ExitCode.CLOSED_PIPE or (code and _workers_remain()):
        # A normal exit would wait for downloads that nobody wants, and flush into the closed pipe.
        os._exit(code)
    # Python would search every module for cycles on its way out, for a tenth of a rebuild's time.
    gc.freeze()
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """Runs a command line, and gives its exit code."""
    try:
        return cli.main(arguments, prog_name="nodeimg", standalone_mode=False) or 0
    except click.ClickException as error:
        text = io.StringIO()
        error.show(text)
        say(text.getvalue().rstrip(), err=True)
        failure = NodeimgError(error.format_message(), code=ExitCode(error.exit_code))
    except click.Abort:
        failure = NodeimgError("interrupted", code=ExitCode.INTERRUPTED)
    except NodeimgError as error:
        print_problems(error.problems)
        if logs := getattr(getattr(error, "result", None), "logs", None):
            say(f"The cluster's logs are in {logs}.", err=True)
        failure = error
    if "--json" in takewhile("--".__ne__, arguments):
        from nodeimg.api.results import as_json

        print_json({**as_json(getattr(failure, "result", {})), "problems": failure.problems})
    return failure.code


def _interrupt_once(*_: object) -> None:
    """A cancelled job cleans up as Ctrl-C does, and a second signal does not cut that short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _reader_has_left() -> bool:
    outputs = select.poll()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            outputs.register(stream, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in outputs.poll(0))


def _workers_remain() -> bool:
    return sum(not thread.daemon for thread in threading.enumerate()) > 1
