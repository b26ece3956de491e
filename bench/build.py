"""Building and publishing a node image, beside the hand recipe and crane.

The recipe pulls the images side by side, saves them into one archive, and has BuildKit copy that
and then the manifests onto the base. crane publishes the same files with no engine. Both leave the
archive to be imported at each boot. All start with the base in the engine and the registry.
A cold run starts with nothing else: no image, no build cache, no nodeimg cache, a new repository.
"""

from __future__ import annotations

import argparse
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.images import STACKS, publish
from bench.measure import (
    Sample,
    interleave,
    require_the_lab,
    run,
    table,
    timed,
    timed_nodeimg,
)

_STOCK = "boot: stock"
RECIPE = """\
FROM {base}
COPY images.tar /user/addons/images.tar
COPY manifests /user/addons/manifests
"""


class Workspace:
    """A folder of manifests, and the images that one side has made of it."""

    def __init__(self, folder: Path, images: Sequence[str]) -> None:
        self.folder, self.images = folder, images
        self.tags: list[str] = []
        (folder / "manifests").mkdir(parents=True)
        for number, image in enumerate(images):
            spec = {"containers": [{"name": "app", "image": image}]}
            self._write(f"app{number}", "Pod", spec=spec)
        self.edit()

    def edit(self) -> None:
        self._write("settings", "ConfigMap", data={"value": secrets.token_hex(8)})

    def new_tag(self) -> str:
        self.tags.append(f"{os.environ['LAB_REGISTRY']}/bench/node-{secrets.token_hex(4)}:1")
        return self.tags[-1]

    def remove_tags(self) -> None:
        while self.tags:
            run("docker", "rmi", "--force", self.tags.pop())

    def _write(self, name: str, kind: str, **fields: object) -> None:
        body = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
        (self.folder / "manifests" / f"{name}.json").write_text(json.dumps(body))


class ByHand(Workspace):
    def cold(self) -> Sample:
        self.clean()
        (self.folder / "Dockerfile").write_text(RECIPE.format(base=os.environ["LAB_NODE_IMAGE"]))
        pull = 'printf "%s\\n" "$@" | xargs -P 8 -n 1 docker pull --quiet'
        self._cold = (
            timed("sh", "-c", pull, "pull", *self.images)
            + timed("docker", "save", "--output", self.folder / "images.tar", *self.images)
            + self.build()
        )
        return self._cold

    def cold_publish(self) -> Sample:
        """The cold build that came just before, and its push."""
        return self._cold + timed("docker", "push", "--quiet", self.tags[0])

    def build(self) -> Sample:
        return timed("docker", "buildx", "build", "--tag", self.new_tag(), self.folder)

    def clean(self) -> None:
        self.remove_tags()
        run("docker", "rmi", "--force", *self.images)
        run("docker", "builder", "prune", "--all", "--force")
        (self.folder / "images.tar").unlink(missing_ok=True)
        os.sync()


class Crane(Workspace):
    def cold_publish(self) -> Sample:
        os.sync()
        archive, layer = self.folder / "images.tar", self.folder / "layer.tar"
        try:
            return (
                timed("crane", "pull", *self.images, archive)
                + timed("tar", "-cf", layer, "-C", self.folder, archive.name, "manifests")
                + timed(
                    "crane",
                    "append",
                    "-b",
                    os.environ["LAB_NODE_IMAGE"],
                    "-f",
                    layer,
                    "-t",
                    self.new_tag(),
                )
            )
        finally:
            archive.unlink(missing_ok=True)
            layer.unlink(missing_ok=True)


class Nodeimg(Workspace):
    _settings = ""

    def cold(self, *flags: str, settings: str = "") -> Sample:
        """The `settings` for addons.yaml also hold for the rebuilds after it."""
        self.clean()
        self._settings = settings
        return self.build(*flags)

    def build(self, *flags: str) -> Sample:
        config = self.folder / "addons.yaml"
        base = os.environ["LAB_NODE_IMAGE"]
        config.write_text(f"base: {base}\naddons: [manifests/]\n{self._settings}")
        argv = ("build", "--addons", str(config), "-t", self.new_tag(), *flags)
        return timed_nodeimg(*argv, cache=self.folder / "cache")

    def clean(self) -> None:
        self.remove_tags()
        (self.folder / "addons.lock").unlink(missing_ok=True)
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        os.sync()


def edited(side: ByHand | Nodeimg) -> Sample:
    side.edit()
    return side.build()


def ways(hand: ByHand, crane: Crane, ours: Nodeimg) -> dict[str, Callable[[], Sample]]:
    """In this order: a rebuild needs the build before it."""
    return {
        "by hand: cold build": hand.cold,
        "by hand: cold build and publish": hand.cold_publish,
        "by hand: unchanged rebuild": hand.build,
        "by hand: one manifest edited": lambda: edited(hand),
        "crane: cold build and publish": crane.cold_publish,
        "nodeimg, stock: cold build and publish": lambda: ours.cold("--push", settings=_STOCK),
        "nodeimg, stock: cold build": lambda: ours.cold(settings=_STOCK),
        "nodeimg: cold build and publish": lambda: ours.cold("--push"),
        "nodeimg: cold build": ours.cold,
        "nodeimg: unchanged rebuild": ours.build,
        "nodeimg: one manifest edited": lambda: edited(ours),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=STACKS, default="small")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    require_the_lab()

    stack = STACKS[options.stack]
    images = publish(stack)
    run("docker", "pull", os.environ["LAB_NODE_IMAGE"])
    with tempfile.TemporaryDirectory() as folder:
        hand, ours = ByHand(Path(folder, "hand"), images), Nodeimg(Path(folder, "ours"), images)
        chosen = {
            name: way
            for name, way in ways(hand, Crane(Path(folder, "crane"), images), ours).items()
            if name.startswith("nodeimg") or not options.alone
        }
        try:
            results = interleave(chosen, options.runs)
        finally:
            ours.clean()
            hand.clean()
    # A ratio is to the quickest peer at that job: of two, the later in this order stays.
    others = [name for name in results if not name.startswith("nodeimg")]
    others.sort(key=lambda name: -results[name].median)
    jobs = {name.partition(":")[2]: name for name in others}
    own = (name for name in results if name not in others)
    peers = {name: jobs[name.partition(":")[2]] for name in own if jobs}
    print(f"{stack.images} images, {stack.megabytes:,} MB unpacked, {stack.files:,} files\n")
    print(table(results, peers))
    print("\nMemory and CPU time are the commands' own, without the engine's or the registry's.")


if __name__ == "__main__":
    main()
