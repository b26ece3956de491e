"""A kind node, reached through the command line of its engine, as kind itself reaches it."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from typing import Literal

from nodeimg.support.errors import ExitCode, NodeimgError, Unavailable
from nodeimg.support.resources import node_script
from nodeimg.support.tools import Stdin, run_tool

PROVIDERS = ("docker", "podman", "nerdctl", "finch")
FIRST_NODE = "-control-plane"

_CLUSTER_LABEL = "io.x-k8s.kind.cluster"
_ENGINE_SECONDS = 60

State = Literal["running", "paused", "stopped", "gone"]


@dataclass(frozen=True)
class Node:
    provider: str
    name: str

    def shell(self, script: str, *arguments: str, stdin: bool = False) -> list[str]:
        """The host's command that runs `script` under sh in the node."""
        whole = node_script("lib/scope.sh") + script
        flags = ["-i"] if stdin else []
        return [self.provider, "exec", *flags, self.name, "sh", "-c", whole, "sh", *arguments]

    def command(self, *argv: str, stdin: bool = False) -> list[str]:
        """The host's command that runs `argv` in the node."""
        return self.shell('exec "$@"', *argv, stdin=stdin)

    def run(self, *argv: str, stdin: Stdin = None, timeout: float | None = None) -> bytes:
        """The output of a command in the node. `stdin` is bytes, or a stream of them."""
        return run_tool(self.command(*argv, stdin=stdin is not None), stdin=stdin, timeout=timeout)

    def output(self, *argv: str) -> str:
        return self.run(*argv).decode(errors="replace")

    def state(self) -> State:
        return _containers(self.provider, _CLUSTER_LABEL).get(self.name, "gone")


def find_first_node(cluster: str) -> Node:
    """The control-plane node that applies the addons, under whichever engine runs it."""
    return find_nodes(cluster)[0]


def find_nodes(cluster: str) -> list[Node]:
    """A cluster's nodes, running or not, with the one that applies the addons first."""
    first = cluster + FIRST_NODE
    failures: dict[str, Unavailable] = {}
    providers = installed_providers()
    for provider in providers:
        try:
            names = _containers(provider, f"{_CLUSTER_LABEL}={cluster}").keys()
        except Unavailable as failure:
            failures[provider] = failure
            continue
        if first in names:
            others = sorted(names - {first, f"{cluster}-external-load-balancer"})
            return [Node(provider, name) for name in (first, *others)]
    if len(failures) == len(providers):
        raise failures[providers[0]]
    clusters = sorted(
        name.removesuffix(FIRST_NODE)
        for provider in providers
        if provider not in failures
        for name in _containers(provider, _CLUSTER_LABEL)
        if name.endswith(FIRST_NODE)
    )
    raise NodeimgError(
        f"there is no kind cluster named {cluster!r}",
        f"Pass --name with one of: {', '.join(clusters)}."
        if clusters
        else "Create it with `kind create cluster --image IMAGE`.",
        code=ExitCode.NO_CLUSTER,
    )


def installed_providers() -> list[str]:
    """The engines that kind could use, in the order in which it tries them."""
    chosen = os.environ.get("KIND_EXPERIMENTAL_PROVIDER")
    wanted = [chosen] if chosen else PROVIDERS
    if found := [provider for provider in wanted if shutil.which(provider)]:
        return found
    raise Unavailable(
        f"found no {' or '.join(wanted)} on PATH", "Install the engine that kind runs its nodes in."
    )


def _containers(provider: str, label: str) -> dict[str, State]:
    query = ("--all", "--filter", f"label={label}", "--format", "{{.Names}} {{.Status}}")
    lines = run_tool([provider, "ps", *query], timeout=_ENGINE_SECONDS).decode().splitlines()
    return {name: _state(status) for name, _, status in (line.partition(" ") for line in lines)}


def _state(status: str) -> State:
    """Docker says `Up 2 minutes (Paused)`, and the others `Paused`."""
    if "paused" in status.lower():
        return "paused"
    return "running" if status.startswith("Up") else "stopped"
