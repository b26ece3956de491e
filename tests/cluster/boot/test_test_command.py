"""`nodeimg test`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from nodeimg.support.errors import ExitCode
from tests.support import stacks
from tests.support.cli import nodeimg, run
from tests.support.kind import eventually
from tests.support.stacks import inline, job, pod_spec

pytestmark = pytest.mark.cluster


def leftovers():
    return run("docker", "ps", "-aq", "--filter", "name=^nodeimg-.*-control-plane$").stdout


@pytest.fixture
def kubeconfig(tmp_path):
    path = tmp_path / "kubeconfig"
    path.write_text("# the user's own\n")
    yield {"KUBECONFIG": str(path)}
    assert path.read_text() == "# the user's own\n"
    assert not leftovers()


def pulling(image):
    """An addon that makes the kubelet pull an image which no manifest names."""
    script = f"""
        kubectl run puller --image={image}
        until kubectl get events | grep -q Pulling; do sleep 0.3; done
    """
    return {"name": "puller", "script": script}


def config(**images):
    addons = [inline("app", job("app", pod_spec("true"))), pulling("127.0.0.1:1/absent:1")]
    return {"addons": addons, "images": images}


def test_a_pull_that_skip_allows_passes_with_timings(tmp_path, kubeconfig):
    with stacks.image(config(skip=["127.0.0.1:1/*"]), tmp_path) as image:
        result = json.loads(nodeimg("test", image, "--json", cwd=tmp_path, env=kubeconfig).stdout)
    assert result["passed"]
    assert 0 < result["createSeconds"] < result["readySeconds"]
    assert not (tmp_path / "nodeimg-logs").exists()


def test_another_pull_fails_and_keeps_the_logs(tmp_path, kubeconfig):
    with stacks.image(config(), tmp_path) as image:
        result = nodeimg("test", image, cwd=tmp_path, env=kubeconfig, check=False)
    assert result.returncode == ExitCode.UNEXPECTED_PULL
    assert "127.0.0.1:1/absent:1" in result.stderr
    assert list(tmp_path.glob("nodeimg-logs/*/*/nodeimg/status.json"))


def test_ctrl_c_removes_the_cluster(tmp_path, kubeconfig):
    argv = [sys.executable, "-m", "nodeimg", "test", os.environ["LAB_NODE_IMAGE"]]
    environment = {**os.environ, **kubeconfig}
    with subprocess.Popen(
        argv,
        cwd=tmp_path,
        env=environment,
        process_group=0,
        # A shell's background job ignores SIGINT, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually(leftovers)
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == ExitCode.INTERRUPTED
