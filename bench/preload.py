"""What preloading costs as images grow: a cold build's time and memory, and each node's share.

tests/lab/run python -m bench.preload [small] [huge] [many-files]
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path

from bench.boot.cluster import NAME, Cluster
from bench.images import STACKS, Stack, publish
from bench.measure import Sample, markdown, run, timed_nodeimg

TAG = "bench-preload"
DEFAULT_STACKS = ("small", "huge", "many-files")
HEADER = (
    "Images",
    "Unpacked (MB)",
    "Files",
    "Cold build (s)",
    "Build's peak memory (MB)",
    "Registering on a node (s)",
    "Method",
)


def cold_build(stack: Stack) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        addons = Path(folder, "addons.yaml")
        addons.write_text(json.dumps({"images": {"extra": publish(stack)}}))
        inputs = ("--addons", str(addons), "--base", os.environ["LAB_NODE_IMAGE"])
        return timed_nodeimg("build", *inputs, "-t", TAG, cache=Path(folder, "cache"))


def registering() -> tuple[float, str]:
    """The seconds and the method that a node reports, having shared its cores with kubeadm."""
    with tempfile.TemporaryDirectory() as folder, Cluster.stock(Path(folder), 1).running(TAG):
        node = f"{NAME}-control-plane"
        report = json.loads(run("docker", "exec", node, "cat", "/var/log/nodeimg/images.json"))
    if report["state"] != "ready":
        raise RuntimeError(report["message"])
    return report["seconds"], report["method"]


def row(stack: Stack) -> list[str]:
    build = cold_build(stack)
    try:
        seconds, method = registering()
    finally:
        run("docker", "rmi", TAG)
    sizes = (f"{number:,}" for number in (stack.images, stack.megabytes, stack.files))
    costs = (f"{build.seconds:.1f}", f"{build.peak_bytes / 1e6:.0f}", f"{seconds:.2f}")
    return [*sizes, *costs, method]


def main() -> None:
    names = sys.argv[1:] or DEFAULT_STACKS
    if not set(names) <= STACKS.keys():
        sys.exit(f"usage: python -m bench.preload [{'|'.join(STACKS)}]...")
    print(markdown(HEADER, [row(STACKS[name]) for name in names]))


if __name__ == "__main__":
    main()
