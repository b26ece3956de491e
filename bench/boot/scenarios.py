"""What is compared with what."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

from bench import images
from bench.boot import programs, samples, stacks, throttle
from bench.boot.cluster import Cluster
from bench.boot.ways import EMPTY, OURS, PEERS, STOCK, ZSTD, Way, Ways
from bench.measure import run
from tests.lab.host import CACHE

_BASES = {"1.30": "LAB_NODE_IMAGE_130", "1.34": "LAB_NODE_IMAGE"}
_WORK = CACHE / "bench"


@dataclass(frozen=True)
class Scenario:
    """`tuned` gives all but nodeimg a tuned kind config. `cold` starts with an empty engine, and
    `limited` holds the registry to the speed of a CI runner's network."""

    stack: str
    version: str
    nodes: int
    tuned: bool = False
    cold: bool = False
    limited: bool = False
    ways: tuple[str, ...] = (EMPTY, *PEERS, OURS)

    def __str__(self) -> str:
        marks = ["tuned"] * self.tuned + ["cold"] * self.cold + ["limited"] * self.limited
        return "-".join([self.stack, self.version, str(self.nodes), *marks])

    @property
    def title(self) -> str:
        nodes = "1 node" if self.nodes == 1 else f"{self.nodes} nodes"
        marks = ["peers tuned"] * self.tuned + ["cold runner"] * self.cold
        marks += [f"{throttle.BYTES_PER_SECOND / 1e6:.0f} MB/s"] * self.limited
        return ", ".join([self.stack.capitalize(), self.version, nodes, *marks])


_COMPARED = (*PEERS, OURS)
SCENARIOS = (
    Scenario("small", "1.34", 1, ways=(EMPTY, *_COMPARED, STOCK)),
    Scenario("small", "1.34", 3),
    *(Scenario("large", "1.34", nodes, ways=_COMPARED) for nodes in (1, 3)),
    Scenario("small", "1.30", 1),
    Scenario("small", "1.34", 1, tuned=True, ways=_COMPARED),
    Scenario("real", "1.34", 1, ways=_COMPARED),
    # Last, since they empty the engine.
    Scenario("small", "1.34", 1, cold=True, ways=(*_COMPARED, ZSTD)),
    Scenario("small", "1.34", 3, cold=True, ways=_COMPARED),
    Scenario("small", "1.34", 1, cold=True, limited=True, ways=_COMPARED),
)


class Bench:
    """The ways' images stay in the lab's registry, and their files in its folder."""

    def __init__(self) -> None:
        os.environ["NODEIMG_CACHE_DIR"] = str(_WORK / "cache")

    def measure(self, scenario: Scenario, names: Sequence[str], runs: int) -> None:
        """Takes the ways in turn, so that drift hits all alike, until each has `runs` samples."""
        names = [name for name in names if not runs or samples.count(str(scenario), name) < runs]
        with throttle.limited_registry() if scenario.limited else nullcontext():
            ways = {name: _prepare(scenario, name) for name in names}
            for number in range(runs):
                for name, way in ways.items():
                    if samples.count(str(scenario), name) == number:
                        seconds = _boot(scenario, name, way)
                        samples.add(str(scenario), name, seconds)
                        print(
                            f"{scenario}, run {number + 1}: {name}: {seconds:.2f} s",
                            file=sys.stderr,
                        )


def _prepare(scenario: Scenario, name: str) -> Way:
    way = _ways_for(scenario.stack, scenario.version).prepare(name, scenario.limited)
    if not scenario.cold:
        run("docker", "pull", way.image)
    return way


@cache
def _ways_for(stack: str, version: str) -> Ways:
    folder = _WORK / f"{stack}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    if stack == "real":
        addons = programs.stack()
    elif stack == "large":
        addons = stacks.large(folder)
    else:
        addons = stacks.flat(stack, images.STACKS[stack])
    return Ways(addons, os.environ[_BASES[version]], folder)


def _boot(scenario: Scenario, name: str, way: Way) -> float:
    is_tuned = scenario.tuned and name != OURS
    cluster = Cluster.tuned(_WORK) if is_tuned else Cluster.stock(_WORK, scenario.nodes)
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
        if scenario.stack == "real":
            programs.await_answers()
        return time.perf_counter() - start
