"""What a running cluster is, and what `up` made it from."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from nodeimg.cluster.node import Node
from nodeimg.support.errors import ExitCode, NodeimgError
from nodeimg.support.node_paths import CREATION, PLAN
from nodeimg.support.tools import ToolFailed

_SURVEY = f"""
    echo "$(cat /kind/version)" && uname -m
    echo "$(base64 --wrap=0 /etc/kubernetes/pki/ca.crt)"
    echo "$(sha256sum {PLAN} 2>/dev/null)"
    cat {CREATION} 2>/dev/null || echo null
"""


@dataclass(frozen=True)
class Creation:
    """The inputs of `up` that only a new cluster can change. The long ones are digests.

    `project` is None where `base` was a finished image, as with --from.
    """

    project: str | None
    base: str
    boot: str
    files: str
    kind_config: str
    kind_config_given: bool


@dataclass(frozen=True)
class Survey:
    """`baked_plan` is the digest of the node's plan: its image's, until the first `apply`.

    `authority` is the cluster's CA certificate, in base64.
    """

    kubernetes: str
    machine: str
    authority: str
    baked_plan: str | None
    creation: Creation | None


def survey(node: Node) -> Survey:
    try:
        lines = node.output("sh", "-ec", _SURVEY).split("\n", 4)
    except ToolFailed as error:
        if (state := node.state()) == "running":
            raise
        verb = "unpause" if state == "paused" else "start"
        remedy = f"Run `{node.provider} {verb} {node.name}`, or delete the cluster."
        raise NodeimgError(
            f"the node {node.name} is {state}", remedy, code=ExitCode.NO_CLUSTER
        ) from error
    kubernetes, machine, authority, plan, created = lines
    fields = json.loads(created)
    digest = f"sha256:{plan.split()[0]}" if plan else None
    return Survey(kubernetes, machine, authority, digest, fields and Creation(**fields))


def lacks_any(node: Node, paths: Sequence[str]) -> bool:
    script = 'for path; do [ -e "$path" ] || echo missing; done'
    return bool(paths and node.run("sh", "-c", script, "sh", *paths))


def record_creation(node: Node, creation: Creation) -> None:
    script = 'mkdir -p "${0%/*}" && cat >"$0.new" && mv "$0.new" "$0"'
    node.run("sh", "-c", script, CREATION, stdin=json.dumps(asdict(creation)).encode())
