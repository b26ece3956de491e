"""A throwaway cluster, and the images that its nodes tried to pull."""

from __future__ import annotations

import json
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nodeimg.cluster.node import Node, run_tool
from nodeimg.config.model import ImageOptions
from nodeimg.support.errors import Unavailable

_PULLING = re.compile(r'Pulling image "([^"]+)"')


@dataclass(frozen=True)
class Trial:
    """Has a kubeconfig of its own, so that the user's stays as it is."""

    name: str
    kubeconfig: Path

    def create(self, image: str, config: Path | None) -> None:
        # --retain keeps the nodes of a failed start for their logs.
        flags = [f"--image={image}", "--retain", *([f"--config={config}"] if config else [])]
        run_tool([*self._kind("create"), *flags])

    def export_logs(self, folder: Path) -> bool:
        argv = ["kind", "export", "logs", f"--name={self.name}", str(folder.absolute())]
        subprocess.run(argv, capture_output=True, check=False)
        return any(folder.glob(f"{self.name}-*"))

    def delete(self) -> None:
        # In a process group of its own, so that a second Ctrl-C does not reach it.
        subprocess.run(self._kind("delete"), capture_output=True, check=False, process_group=0)

    def _kind(self, verb: str) -> list[str]:
        return ["kind", verb, "cluster", f"--name={self.name}", f"--kubeconfig={self.kubeconfig}"]


@contextmanager
def trial() -> Iterator[Trial]:
    """Deletes the cluster on the way out, also after Ctrl-C or the SIGTERM of a cancelled job."""
    if not shutil.which("kind"):
        raise Unavailable("kind is not on PATH", "Install it: https://kind.sigs.k8s.io")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        made = Trial(f"nodeimg-{secrets.token_hex(3)}", Path(folder) / "kubeconfig")
        try:
            yield made
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
            made.delete()


def unexpected_pulls(node: Node) -> list[str]:
    """The images that a kubelet set out to pull, less those that `images.skip` leaves to it."""
    plan = json.loads(node.output("cat", "/user/addons/plan.json"))
    options = ImageOptions(skip=tuple(plan["skippedImages"]))
    path = "/api/v1/events?fieldSelector=reason%3DPulling"
    events = json.loads(node.output("kubectl", "get", "--raw", path))["items"]
    pulled = {image for event in events for image in _PULLING.findall(event["message"])}
    return sorted(image for image in pulled if not options.skips(image))
