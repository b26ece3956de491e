"""Builds the node image that the emulated machine boots, as node.tar in the given folder."""

import sys
from pathlib import Path

from tests.lab import host
from tests.support import stacks
from tests.support.stacks import inline, job, pod_spec, workload

IMAGE = "localhost/nodeimg-vm:test"


def save_node_image(folder: Path, archive: Path) -> None:
    addons = [
        inline("web", workload("Deployment", "web", pod_spec("httpd -f -h /etc"))),
        inline("seed", job("seed", pod_spec("true"))),
    ]
    tag = stacks.image({"addons": addons}, folder)
    host.call("docker", "tag", tag, IMAGE)
    host.call("docker", "save", "--output", archive, IMAGE)
    host.call("docker", "rmi", IMAGE)
    archive.chmod(0o644)


if __name__ == "__main__":
    save_node_image(Path(sys.argv[1]), Path(sys.argv[1], "node.tar"))
