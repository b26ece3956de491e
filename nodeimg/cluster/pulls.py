"""The images that a cluster's nodes had to pull.

Events expire after an hour, so containerd is asked. Its log has each pull as the pod spelled it,
failed ones too, but starts anew when a node restarts. Its store keeps the pulls that succeeded.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from nodeimg.cluster.node import Node
from nodeimg.support.node_paths import PLAN
from nodeimg.support.reference import Reference, reference_of

_BREAK = "\n--\n"
_REPORT = """
    journalctl --unit=containerd --output=cat --all --quiet | grep -F 'msg="PullImage ' || true
    printf '\\n--\\n'
    ctr --namespace=k8s.io images ls
    printf '\\n--\\n'
    ctr --namespace=k8s.io content ls
"""
_PLAN = f"cat {PLAN} 2>/dev/null || echo {{}}"
_LOGGED = re.compile(r'msg="PullImage \\"(?P<image>[^"\\]+)\\"(?P<failed> failed)?(?P<rest>.*)')
_NO_SUCH_IMAGE = re.compile(r"code = NotFound|: not found|repository does not exist")


@dataclass(frozen=True)
class _Pull:
    """`worth_preloading` is false where that would not have helped, or cannot be done."""

    image: str
    reference: Reference
    worth_preloading: bool


def unexpected_pulls(nodes: Sequence[Node]) -> list[str]:
    """What a node set out to pull, less what its image's `images.skip` leaves to it."""
    skipped = json.loads(nodes[0].output("sh", "-c", _PLAN)).get("skippedImages", ())
    return sorted({pull.image for pull in _pulls(nodes) if not pull.reference.matches(skipped)})


def images_to_learn(nodes: Sequence[Node]) -> list[str]:
    """Leaves out names that the registry does not know, and images that the node holds already."""
    return sorted({pull.image for pull in _pulls(nodes) if pull.worth_preloading})


def _pulls(nodes: Sequence[Node]) -> list[_Pull]:
    with ThreadPoolExecutor() as pool:
        reports = pool.map(lambda node: node.output("sh", "-ec", _REPORT), nodes)
        return [pull for report in reports for pull in _pulls_in(*report.split(_BREAK))]


def _pulls_in(log: str, images: str, content: str) -> Iterator[_Pull]:
    records = {row[0]: row[2] for row in map(str.split, images.splitlines()[1:]) if len(row) > 2}
    downloaded = set(_downloaded(records, content))
    missing: dict[str, bool] = {}
    for line in _LOGGED.finditer(log):
        # A new try has no outcome yet, so that of the one before it stands.
        if line["failed"] or "returns" in line["rest"] or line["image"] not in missing:
            missing[line["image"]] = bool(line["failed"] and _NO_SUCH_IMAGE.search(line["rest"]))
    for image, is_missing in missing.items():
        if reference := reference_of(image):
            name = _record_name(reference)
            was_there = name in records and name not in downloaded
            yield _Pull(image, reference, not is_missing and not was_there)

    logged = {_record_name(reference) for reference in map(reference_of, missing) if reference}
    # A pull by tag also leaves a record by digest, which is no pull of its own.
    by_tag = {
        f"{name.rpartition(':')[0]}@{records[name]}" for name in downloaded if "@" not in name
    }
    for name in downloaded - logged - by_tag:
        if reference := reference_of(name):
            yield _Pull(name, reference, worth_preloading=True)


def _downloaded(records: dict[str, str], content: str) -> Iterator[str]:
    """The records that a kubelet's pull made: they have a source, and a twin named by digest.

    The base's own images have no such twin. Preloaded and loaded ones have no source.
    """
    labels = {line.split()[0]: line for line in content.splitlines() if line.strip()}
    for name, digest in records.items():
        if (reference := reference_of(name)) and f"{reference.name}@{digest}" in records:
            host = reference.registry.rsplit(":", 1)[0]
            if f"containerd.io/distribution.source.{host}" in labels.get(digest, ""):
                yield name


def _record_name(reference: Reference) -> str:
    """containerd drops the tag of name:tag@digest."""
    return f"{reference.name}@{reference.digest}" if reference.digest else str(reference)
