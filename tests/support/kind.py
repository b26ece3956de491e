"""Throwaway kind clusters."""

import json
import os
import secrets
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.lab import host
from tests.support.cli import nodeimg, run

needs_the_lab = pytest.mark.skipif(
    not os.environ.get("DOCKER_HOST", "").startswith(f"unix://{host.CACHE}/"),
    reason="needs the lab, not your own Docker",
)
THREE_NODES = {"nodes": [{"role": "control-plane"}, {"role": "worker"}, {"role": "worker"}]}


@dataclass(frozen=True)
class Cluster:
    name: str
    kubeconfig: Path

    @property
    def control_plane(self):
        return f"{self.name}-control-plane"

    def nodes(self):
        return sorted(run("kind", "get", "nodes", "--name", self.name).stdout.split())

    def kubectl(self, *argv, **options):
        return run("kubectl", "--kubeconfig", self.kubeconfig, *argv, **options)

    def get(self, *argv):
        return json.loads(self.kubectl("get", *argv, "-o", "json").stdout)

    def exec(self, *argv, node=None, **options):
        return run("docker", "exec", node or self.control_plane, *argv, **options)

    def wait(self, *argv, **options):
        return nodeimg("wait", "--name", self.name, *argv, **options)


def config_text(config):
    """`config` is a kind config less its kind and apiVersion."""
    return yaml.safe_dump({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", **config})


@contextmanager
def cluster(image, config=None, *flags, env=None):
    """Boots `image` with stock kind."""
    with tempfile.TemporaryDirectory() as folder:
        made = Cluster(f"t{secrets.token_hex(3)}", Path(folder) / "kubeconfig")
        where = ("cluster", "--name", made.name, "--kubeconfig", made.kubeconfig)
        text = config_text(config or {})
        try:
            run(
                "kind",
                "create",
                *where,
                "--image",
                image,
                "--config=-",
                *flags,
                input=text,
                env=env,
            )
            yield made
        finally:
            run("kind", "delete", *where, check=False)


def eventually(probe, seconds=60):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"{probe} stayed false for {seconds} s"
        time.sleep(0.2)
    return value
