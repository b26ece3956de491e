"""The other commands, on a small input and on large ones. Each starts with an empty cache."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from bench import corpus, images
from bench.boot import stacks
from bench.boot.cluster import NAME, Cluster
from bench.measure import (
    NODEIMG,
    Sample,
    Word,
    interleave,
    markdown,
    require_the_lab,
    run,
    timed,
    timed_nodeimg,
)

TAG = "bench-commands"


class Project:
    """A folder with an addons.yaml."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)
        config = {**config, "base": os.environ["LAB_NODE_IMAGE"]}
        (folder / "addons.yaml").write_text(json.dumps(config))

    def cold(self, *argv: Word) -> Sample:
        (self._folder / "addons.lock").unlink(missing_ok=True)
        for name in ("cache", "context"):
            shutil.rmtree(self._folder / name, ignore_errors=True)
        addons = self._folder / "addons.yaml"
        return timed_nodeimg(*argv, "--addons", addons, cache=self._folder / "cache")

    def time_commands(self) -> list[str]:
        published = f"{os.environ['LAB_REGISTRY']}/bench/{self._folder.name}:1"
        self.cold("build", "--push", "-t", published)
        commands = {
            "validate": partial(self.cold, "validate"),
            "lock": partial(self.cold, "lock"),
            "render": partial(self.cold, "render", "-o", self._folder / "context"),
            "inspect": partial(timed, *NODEIMG, "inspect", published),
        }
        return [result.cell(2) for result in interleave(commands).values()]

    def time_wait(self) -> str:
        """On a cluster that is ready, so that only the command's own time counts."""
        wait = partial(timed, *NODEIMG, "wait", "--name", NAME)
        self.cold("build", "-t", TAG)
        try:
            with Cluster.stock(self._folder, 1).running(TAG):
                wait()
                return interleave({"wait": wait})["wait"].cell(2)
        finally:
            run("docker", "rmi", TAG)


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
        corpus.write_inputs(top)
        addons = json.loads((top / "tenfold/addons.yaml").read_text())["addons"]
        small = running(top / "small", os.environ["LAB_APP_IMAGE"])
        many_files = running(top / "many-files", *images.publish(images.MANY_FILES))
        # The corpus's images are out of the lab's reach, so as many stand-ins boot in its place.
        tenfold = Project(top / "tenfold", {"addons": addons, "images": False})
        stand_ins = config_maps(top / "stand-ins", len(addons))
        rows = [
            ["One small addon", *small.time_commands(), small.time_wait()],
            ["Ten times the corpus", *tenfold.time_commands(), stand_ins.time_wait()],
            ["An image of 200,000 files", *many_files.time_commands(), many_files.time_wait()],
        ]
    print(markdown(["Input", "`validate`", "`lock`", "`render`", "`inspect`", "`wait`"], rows))


if __name__ == "__main__":
    main()
