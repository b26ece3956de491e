"""Following a cluster's addons. The node's own `wait` gives the verdict."""

from __future__ import annotations

import json
import math
import subprocess
import time
from collections.abc import Generator, Iterator
from typing import Any

from nodeimg.cluster.node import Node
from nodeimg.support.errors import ExitCode, NodeimgError, Unavailable

Status = dict[str, Any]

_GATE = "/user/addons/bin/wait"
_RUN_GATE = f'[ -x {_GATE} ] || exit {ExitCode.NOT_NODEIMG:d}; exec {_GATE} --json "$@"'
_RESTART_SECONDS = 15
_ATTEMPTS = 5


def follow(node: Node, timeout: float | None) -> Iterator[Status]:
    """Each status of the node, through its restarts. The last has a `report`."""
    deadline = None if timeout is None else time.monotonic() + timeout
    for _ in range(_ATTEMPTS):
        left = None if deadline is None else max(0, math.ceil(deadline - time.monotonic()))
        complaint = yield from _follow_once(node, left)
        if complaint is None:
            return
        _await_restart(node)
    raise Unavailable(f"lost touch with the node {node.name}: {complaint}")


def verdict(status: Status) -> NodeimgError | None:
    """The failure that a last status stands for."""
    if status["state"] == "ready":
        return None
    code = ExitCode.TIMEOUT if status["state"] == "timeout" else ExitCode.ADDON_FAILED
    remedy = "`kind export logs` collects the whole story, under nodeimg/."
    return NodeimgError(status["report"], remedy, code=code)


def _follow_once(node: Node, seconds: int | None) -> Generator[Status, None, str | None]:
    """Returns the engine's complaint if the connection ended before the verdict."""
    limit = () if seconds is None else ("--timeout", str(seconds))
    with subprocess.Popen(
        node.command("sh", "-c", _RUN_GATE, "sh", *limit),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                if line.startswith("{") and line.endswith("}\n"):
                    status = json.loads(line)
                    yield status
                    if "report" in status:
                        return None
            complaint = process.communicate()[1].strip()
        finally:
            process.kill()
    if process.returncode == ExitCode.NOT_NODEIMG:
        raise NodeimgError(
            f"the node {node.name} does not run a nodeimg image",
            "Create the cluster with `--image` set to an image from `nodeimg build`.",
            code=ExitCode.NOT_NODEIMG,
        )
    return complaint


def _await_restart(node: Node) -> None:
    deadline = time.monotonic() + _RESTART_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.5)
        if node.is_running():
            return
    raise NodeimgError(
        f"the node {node.name} is not running",
        f"Start it with `{node.provider} start {node.name}`, or create the cluster anew.",
        code=ExitCode.NO_CLUSTER,
    )
