"""What is compared with what."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import images
from bench.boot import stacks
from bench.boot.cluster import Cluster
from bench.boot.ways import EMPTY, OURS, PEERS, Way, Ways
from bench.measure import Result, Sample, interleave, run

STOCK_EMPTY = "empty cluster, stock config"
TENFOLD = "nodeimg, ten times the bytes"

_BASES = {"1.30": "LAB_NODE_IMAGE_130", "1.34": "LAB_NODE_IMAGE"}


@dataclass(frozen=True)
class Scenario:
    """`quick` takes the kind config of `nodeimg init`. `cold` starts with an empty engine."""

    stack: str
    version: str
    nodes: int
    quick: bool = False
    cold: bool = False
    ways: tuple[str, ...] = (EMPTY, *PEERS, OURS)

    def __str__(self) -> str:
        marks = ["quick"] * self.quick + ["cold"] * self.cold + ["tenfold"] * (TENFOLD in self.ways)
        return "-".join([self.stack, self.version, str(self.nodes), *marks])

    @property
    def title(self) -> str:
        nodes = "1 node" if self.nodes == 1 else f"{self.nodes} nodes"
        marks = ["config of init"] * self.quick + ["cold runner"] * self.cold
        return ", ".join([self.stack.capitalize(), self.version, nodes, *marks])


SCENARIOS = (
    *(Scenario(s, v, n) for s in ("small", "large") for v in ("1.34", "1.30") for n in (1, 3)),
    Scenario("small", "1.34", 1, quick=True, ways=(STOCK_EMPTY, EMPTY, *PEERS, OURS)),
    Scenario("small", "1.34", 1, ways=(OURS, TENFOLD)),
    *(Scenario("small", "1.34", n, cold=True, ways=(*PEERS, OURS)) for n in (1, 3)),
)


class Bench:
    """Keeps each way's image from one scenario to the next."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ways: dict[tuple[str, str], Ways] = {}

    def measure(self, scenario: Scenario, runs: int) -> dict[str, Result]:
        boots: dict[str, Callable[[], Sample]] = {}
        for name in scenario.ways:
            ways = self._ways_for("huge" if name == TENFOLD else scenario.stack, scenario.version)
            way = ways.prepare({STOCK_EMPTY: EMPTY, TENFOLD: OURS}.get(name, name))
            run("docker", "pull", way.image)
            cluster = self._cluster(scenario.nodes, scenario.quick and name != STOCK_EMPTY)
            boots[name] = partial(self._boot, way, cluster, scenario)
        return interleave(boots, runs)

    def remove_images(self) -> None:
        made = [image for ways in self._ways.values() for image in ways.images]
        subprocess.run(["docker", "rmi", "--force", *made], capture_output=True, check=False)

    def _boot(self, way: Way, cluster: Cluster, scenario: Scenario) -> Sample:
        if scenario.cold:
            # BuildKit's cache would keep the base's layers. The lab restores its own images.
            run("docker", "builder", "prune", "--all", "--force")
            run("docker", "image", "prune", "--all", "--force")
        os.sync()
        start = time.perf_counter()
        if scenario.cold:
            run("docker", "pull", way.image)
        with cluster.running(way.image):
            way.then(cluster)
            return Sample(time.perf_counter() - start)

    def _ways_for(self, stack: str, version: str) -> Ways:
        if (stack, version) not in self._ways:
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            is_flat = stack != "large"
            addons = stacks.flat(stack, images.STACKS[stack]) if is_flat else stacks.large(folder)
            self._ways[stack, version] = Ways(addons, os.environ[_BASES[version]], folder)
        return self._ways[stack, version]

    def _cluster(self, nodes: int, quick: bool) -> Cluster:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        return Cluster.quick(folder) if quick else Cluster.stock(folder, nodes)
