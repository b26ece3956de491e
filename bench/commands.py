"""The other commands and the Python API, on a small input and on large ones."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import nodeimg
from bench import corpus, images
from bench.boot import stacks
from bench.measure import NODEIMG, Sample, Word, interleave, markdown, require_the_lab, run, timed

NAME = "bench-commands"


class Project:
    """A folder with an addons.yaml."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self._folder, self._addons = folder, folder / "addons.yaml"
        folder.mkdir(exist_ok=True)
        self._addons.write_text(json.dumps({**config, "base": os.environ["LAB_NODE_IMAGE"]}))

    def time_commands(self) -> dict[str, str]:
        published = f"{os.environ['LAB_REGISTRY']}/bench/{self._folder.name}:1"
        self._cold("build", "--push", "-t", published)
        return _cells(
            {
                "`validate`": partial(self._cold, "validate"),
                "`lock`": partial(self._cold, "lock"),
                "`render`": partial(self._cold, "render", "-o", self._folder / "context"),
                "`inspect`": partial(timed, *NODEIMG, "inspect", published),
                "`Project.validate`, unchanged": _call(nodeimg.Project(self._addons).validate),
            }
        )

    def time_cluster_commands(self) -> dict[str, str]:
        """The image is built beforehand. Each run has a cluster, from `up` to `down`."""
        self._cold("build", "-t", NAME)
        project, named = nodeimg.Project(self._addons), ("--name", NAME)
        try:
            return _cells(
                {
                    "`up`, a new cluster": partial(self._warm, "up", "-t", NAME, *named),
                    "`up`, no change": partial(self._warm, "up", *named),
                    "`Project.up`, no change": _call(partial(project.up, NAME)),
                    "`wait`, already ready": partial(timed, *NODEIMG, "wait", *named),
                    "`Cluster.wait`, already ready": _call(nodeimg.Cluster(NAME).wait),
                    "`learn`": partial(self._warm, "learn", *named),
                    "`down`": partial(self._warm, "down", *named),
                    "`test -- true`": partial(timed, *NODEIMG, "test", NAME, "--", "true"),
                }
            )
        finally:
            self._warm("down", *named)
            run("docker", "rmi", NAME)

    def _cold(self, *argv: Word) -> Sample:
        (self._folder / "addons.lock").unlink(missing_ok=True)
        for made in (self._folder.with_name("cache"), self._folder / "context"):
            shutil.rmtree(made, ignore_errors=True)
        return self._warm(*argv)

    def _warm(self, *argv: Word) -> Sample:
        return timed(*NODEIMG, *argv, "--addons", self._addons)


def _call(function: Callable[[], object]) -> Callable[[], Sample]:
    def sample() -> Sample:
        started = time.perf_counter()
        function()
        return Sample(time.perf_counter() - started)

    return sample


def _cells(ways: Mapping[str, Callable[[], Sample]]) -> dict[str, str]:
    return {name: result.cell(2) for name, result in interleave(ways).items()}


def inline(name: str, body: stacks.Json) -> dict[str, str]:
    return {f"{name}.json": json.dumps(body)}


def running(folder: Path, image: str) -> Project:
    return Project(folder, {"addons": [inline("app", stacks.workload("Deployment", "app", image))]})


def config_maps(folder: Path, count: int) -> Project:
    head = {"apiVersion": "v1", "kind": "ConfigMap"}
    names = (f"map{number}" for number in range(count))
    addons = [inline(name, {**head, "metadata": {"name": name}}) for name in names]
    return Project(folder, {"addons": addons})


def main() -> None:
    require_the_lab()
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        # In the environment, where the Python API finds them too.
        os.environ["NODEIMG_CACHE_DIR"] = str(top / "cache")
        os.environ["KUBECONFIG"] = str(top / "kubeconfig")
        corpus.write_inputs(top)
        addons = json.loads((top / "tenfold/addons.yaml").read_text())["addons"]
        small = running(top / "small", os.environ["LAB_APP_IMAGE"])
        many_files = running(top / "many-files", *images.publish(images.MANY_FILES))
        # The corpus's images are out of the lab's reach, so as many stand-ins boot in its place.
        tenfold = Project(top / "tenfold", {"addons": addons, "images": False})
        stand_ins = config_maps(top / "stand-ins", len(addons))
        columns = {
            "One small addon": small.time_commands() | small.time_cluster_commands(),
            "Ten times the corpus": tenfold.time_commands() | stand_ins.time_cluster_commands(),
            "200,000 files": many_files.time_commands() | many_files.time_cluster_commands(),
        }
    jobs = next(iter(columns.values()))
    print(markdown(["", *columns], ([job, *(c[job] for c in columns.values())] for job in jobs)))


if __name__ == "__main__":
    main()
