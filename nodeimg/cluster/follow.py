"""Following a cluster's addons. The node's own `wait` gives the verdict."""

from __future__ import annotations

import json
import math
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from nodeimg.cluster.node import Node
from nodeimg.support.errors import ExitCode, NodeimgError, Unavailable
from nodeimg.support.node_paths import WAIT
from nodeimg.support.tools import ToolFailed, tool_lines

Status = dict[str, Any]

# An engine does not end an exec when its client goes, but it does close the exec's input.
_RUN_GATE = f"""
[ -x {WAIT} ] || exit {ExitCode.NOT_NODEIMG:d}
exec 3<&0
(read -r _ <&3; kill -TERM -$$) >/dev/null 2>&1 &
exec {WAIT} --json "$@" </dev/null 3<&-
"""
_RESTART_SECONDS = 15
# For each attempt, how long after the timeout the node may take to gather its causes.
_GRACE_SECONDS = (4, 30, 30, 30, 30)


def follow(node: Node, timeout: float | None) -> Iterator[Status]:
    """Each status of the node, through its restarts. The last has a `report`."""
    deadline = None if timeout is None else time.monotonic() + timeout
    for grace in _GRACE_SECONDS:
        left = None if deadline is None else max(0, math.ceil(deadline - time.monotonic()))
        failure = yield from _follow_once(node, left, grace)
        if failure is None:
            return
        if failure.status == ExitCode.NOT_NODEIMG:
            raise NodeimgError(
                f"the node {node.name} does not run a nodeimg image",
                "Create the cluster with `--image` set to an image from `nodeimg build`.",
                code=ExitCode.NOT_NODEIMG,
            )
        _await_running(node, deadline)
    raise Unavailable(f"lost touch with the node {node.name}: {failure and failure.said}")


def verdict(status: Status) -> NodeimgError | None:
    """The failure that a last status stands for."""
    if status["state"] == "ready":
        return None
    code = ExitCode.TIMEOUT if status["state"] == "timeout" else ExitCode.ADDON_FAILED
    remedy = "`kind export logs` collects the whole story, under nodeimg/."
    return NodeimgError(status["report"], remedy, code=code)


def _follow_once(
    node: Node, seconds: int | None, grace: int
) -> Generator[Status, None, ToolFailed | None]:
    """Returns the engine's failure if the connection ended before the verdict."""
    limit = () if seconds is None else ("--timeout", str(seconds))
    argv = node.shell(_RUN_GATE, *limit, stdin=True)
    done = threading.Event()

    def held_open() -> Iterator[bytes]:
        done.wait()
        yield from ()

    timeout = None if seconds is None else seconds + grace
    try:
        with closing(tool_lines(argv, stdin=held_open(), timeout=timeout)) as lines:
            for line in lines:
                if line.startswith("{") and line.endswith("}"):
                    status = json.loads(line)
                    yield status
                    if "report" in status:
                        return None
    except ToolFailed as failure:
        return failure
    finally:
        done.set()
    return ToolFailed(argv, "it ended without a verdict", 0)


def _await_running(node: Node, deadline: float | None) -> None:
    """Gives a stopped node the time that a restart takes."""
    patience = min(time.monotonic() + _RESTART_SECONDS, deadline or math.inf)
    while (state := node.state()) == "stopped" and time.monotonic() < patience:
        time.sleep(0.3)
    if state == "running":
        # A node that is being stopped counts as running for a moment.
        time.sleep(0.3)
        return
    engine = f"{node.provider} {'unpause' if state == 'paused' else 'start'} {node.name}"
    message, remedy = {
        "paused": ("is paused", f"Resume it with `{engine}`."),
        "stopped": ("is not running", f"Start it with `{engine}`, or create the cluster anew."),
        "gone": ("was deleted", "Create the cluster anew."),
    }[state]
    ran_out = state == "paused" and time.monotonic() >= (deadline or math.inf)
    code = ExitCode.TIMEOUT if ran_out else ExitCode.NO_CLUSTER
    raise NodeimgError(f"the node {node.name} {message}", remedy, code=code)
