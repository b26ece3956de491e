"""The job of `wait`, with which every other job on a cluster ends."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nodeimg.api.results import AddonState, Failure, Unwatched, Verdict
from nodeimg.cluster.follow import Status, follow, verdict
from nodeimg.cluster.node import Node
from nodeimg.support.progress import Progress


@dataclass(frozen=True)
class Wishes:
    """What a caller asks of a cluster beyond addons.yaml. `start` names manual addons."""

    start: tuple[str, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float | None = None
    logs: Path | None = None


def wait(node: Node, timeout: float | None, progress: Progress) -> Verdict:
    """Raises a Failure that holds the verdict, unless all addons are ready."""
    with progress.addons() as show:
        for status in follow(node, timeout):
            show(status)
    result = _as_verdict(status)
    if error := verdict(status):
        raise Failure(error, result)
    return result


def _as_verdict(status: Status) -> Verdict:
    addons = tuple(
        AddonState(a["name"], a["state"], a["seconds"], tuple(a["causes"]), a.get("blockedBy"))
        for a in status["addons"]
    )
    return Verdict(
        format=status["format"],
        state=status["state"],
        addons=addons,
        causes=tuple(status["causes"]),
        unwatched=tuple(Unwatched(**one) for one in status.get("unwatched", ())),
        notes=tuple(status.get("notes", ())),
        images=status.get("images"),
        report=status["report"],
    )
