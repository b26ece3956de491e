"""A kind cluster, driven as an expert's CI script would drive it."""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.boot.stacks import Json
from bench.measure import Word, run

NAME = "bench"
PATIENCE = 600
# What a kind config can do for a quicker start.
_TUNING = {
    "kind": "ClusterConfiguration",
    "controllerManager": {
        "extraArgs": {"leader-elect": "false", "kube-api-qps": "200", "kube-api-burst": "400"}
    },
    "scheduler": {"extraArgs": {"leader-elect": "false"}},
}


@dataclass(frozen=True)
class Cluster:
    config: Path
    kubeconfig: Path
    nodes: int

    @classmethod
    def stock(cls, folder: Path, nodes: int, patches: Sequence[Json] = ()) -> Cluster:
        config = {
            "kind": "Cluster",
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "nodes": [{"role": "control-plane"}, *[{"role": "worker"}] * (nodes - 1)],
            "kubeadmConfigPatches": list(map(json.dumps, patches)),
        }
        (folder / "kind.yaml").write_text(json.dumps(config))
        return cls(folder / "kind.yaml", folder / "kubeconfig", nodes)

    @classmethod
    def tuned(cls, folder: Path) -> Cluster:
        return cls.stock(folder, 1, [_TUNING])

    @contextmanager
    def running(self, image: str) -> Iterator[None]:
        try:
            run("kind", "create", *self._where(), "--image", image, "--config", self.config)
            yield
        finally:
            run("kind", "delete", *self._where())

    def await_nodes(self) -> None:
        self._wait("--for=condition=Ready", "nodes", "--all")

    def await_kube_proxy(self) -> None:
        self._wait(self._on_every_node(), "--namespace=kube-system", "daemonset/kube-proxy")

    def apply(self, path: Path) -> None:
        """Repeats while the webhook of an earlier wave is not yet routed to."""
        deadline = time.monotonic() + PATIENCE
        argv = self._kubectl("apply", "--server-side", "--validate=false", "-f", path)
        while (done := subprocess.run(argv, capture_output=True, text=True)).returncode:
            if "webhook" not in done.stderr or time.monotonic() > deadline:
                raise RuntimeError(done.stderr)
            time.sleep(0.1)

    def await_wave(self, wave: Sequence[Json]) -> None:
        """One watch for each kind, side by side."""
        goals = {"DaemonSet": self._on_every_node(), "Deployment": "--for=condition=Available"}
        waits = [
            subprocess.Popen(
                self._kubectl("wait", f"--timeout={PATIENCE}s", goal, kind, *names),
                stdout=subprocess.DEVNULL,
            )
            for kind, goal in goals.items()
            if (names := [obj["metadata"]["name"] for obj in wave if obj["kind"] == kind])
        ]
        codes = [wait.wait() for wait in waits]
        if any(codes):
            raise RuntimeError("a wave did not become ready")

    def _on_every_node(self) -> str:
        return f"--for=jsonpath={{.status.numberReady}}={self.nodes}"

    def _wait(self, *argv: Word) -> None:
        run(*self._kubectl("wait", f"--timeout={PATIENCE}s", *argv))

    def _kubectl(self, *argv: Word) -> list[Word]:
        return ["kubectl", "--kubeconfig", self.kubeconfig, *argv]

    def _where(self) -> list[Word]:
        return ["cluster", "--name", NAME, "--kubeconfig", self.kubeconfig]
