"""A kind node, reached through the command line of its engine, as kind itself reaches it."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass

from nodeimg.support.errors import ExitCode, NodeimgError, Unavailable

PROVIDERS = ("docker", "podman", "nerdctl")
FIRST_NODE = "-control-plane"


@dataclass(frozen=True)
class Node:
    provider: str
    name: str

    def command(self, *argv: str) -> list[str]:
        return [self.provider, "exec", self.name, *argv]

    def output(self, *argv: str) -> str:
        return run_tool(self.command(*argv))

    def is_running(self) -> bool:
        return self.name in _kind_nodes(self.provider)


def run_tool(argv: list[str], text: str | None = None) -> str:
    result = subprocess.run(
        argv, input=text or "", capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise Unavailable(f"`{' '.join(argv[:2])}` failed: {result.stderr.strip()[-2000:]}")
    return result.stdout


def find_first_node(cluster: str) -> Node:
    """The control-plane node that applies the addons, under whichever engine runs it."""
    name = cluster + FIRST_NODE
    others: list[str] = []
    failures: list[Unavailable] = []
    providers = _installed_providers()
    for provider in providers:
        try:
            nodes = _kind_nodes(provider, "--all")
        except Unavailable as failure:
            failures.append(failure)
            continue
        if name in nodes:
            return Node(provider, name)
        others += [node.removesuffix(FIRST_NODE) for node in nodes if node.endswith(FIRST_NODE)]
    if len(failures) == len(providers):
        raise failures[0]
    raise NodeimgError(
        f"there is no kind cluster named {cluster!r}",
        f"Pass --name with one of: {', '.join(sorted(others))}."
        if others
        else "Create it with `kind create cluster --image IMAGE`.",
        code=ExitCode.NO_CLUSTER,
    )


def _installed_providers() -> list[str]:
    chosen = os.environ.get("KIND_EXPERIMENTAL_PROVIDER")
    wanted = [chosen] if chosen else PROVIDERS
    if found := [provider for provider in wanted if shutil.which(provider)]:
        return found
    raise Unavailable(
        f"found no {' or '.join(wanted)} on PATH", "Install the engine that kind runs its nodes in."
    )


def _kind_nodes(provider: str, *flags: str) -> list[str]:
    query = ("--filter", "label=io.x-k8s.kind.cluster", "--format", "{{.Names}}")
    return run_tool([provider, "ps", *flags, *query]).split()
