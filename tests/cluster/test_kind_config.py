import os

import pytest
import yaml

from tests.support.cli import nodeimg, run
from tests.support.kind import cluster

pytestmark = pytest.mark.cluster


def test_kind_boots_the_config_that_init_writes(tmp_path):
    """The test of the action boots such a config on the newer Kubernetes."""
    nodeimg("init", "flannel", "ingress-nginx", "--kind-config", cwd=tmp_path)
    config = yaml.safe_load((tmp_path / "kind.yaml").read_text())
    with cluster(os.environ["LAB_NODE_IMAGE_130"], config) as made:
        daemon_sets = [item["metadata"]["name"] for item in made.get("daemonsets", "-A")["items"]]
        ports = run("docker", "port", made.control_plane).stdout
    assert daemon_sets == ["kube-proxy"]
    assert "80/tcp -> 127.0.0.1:80" in ports
    assert "443/tcp -> 127.0.0.1:443" in ports
