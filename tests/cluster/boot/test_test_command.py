"""`nodeimg test`."""

import json
import os
import signal
import subprocess
import sys

import pytest
import yaml

from nodeimg.support.errors import ExitCode
from tests.support import stacks
from tests.support.cli import nodeimg, run
from tests.support.kind import THREE_NODES, config_text, eventually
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


def test_a_pull_that_skip_allows_passes_with_timings_and_names_the_image(tmp_path, kubeconfig):
    tag = f"{os.environ['LAB_REGISTRY']}/nodeimg-test/{tmp_path.name.lower()}:1"
    image = stacks.image(config(skip=["127.0.0.1:1/*"]), tmp_path)
    held = run("docker", "inspect", "--format={{.Id}}", image).stdout.strip()
    run("docker", "tag", image, tag)
    try:
        run("crane", "copy", os.environ["LAB_NODE_IMAGE"], tag)
        done = nodeimg("test", tag, "--json", cwd=tmp_path, env=kubeconfig)
    finally:
        run("docker", "rmi", tag)
    result = json.loads(done.stdout)
    assert (result["passed"], result["imageId"]) == (True, held)
    assert 0 < result["createSeconds"] < result["readySeconds"]
    assert not (tmp_path / "nodeimg-logs").exists()
    assert f"its registry has another. For that one, name {tag}@sha256:" in done.stderr


def test_a_command_gets_the_cluster_and_gives_the_exit_code(tmp_path, kubeconfig):
    """It also makes a node pull, which --learn then writes down."""
    (tmp_path / "addons.yaml").write_text(
        f"base: {os.environ['LAB_NODE_IMAGE']}\n"
        "addons:  # mine\n  - {name: hello, script: kubectl create configmap hello}\n"
    )
    image = "127.0.0.1:1/absent:1"
    script = f"kubectl get cm hello -o name\n{pulling(image)['script']}\nexit 42"
    argv = ("test", "--learn", "--", "sh", "-ec", script, "--json")
    result = nodeimg(*argv, cwd=tmp_path, env=kubeconfig, check=False)
    assert (result.returncode, result.stdout) == (42, "configmap/hello\npod/puller created\n")
    assert list(tmp_path.glob("nodeimg-logs/*/*/nodeimg/status.json"))
    text = (tmp_path / "addons.yaml").read_text()
    assert "# mine" in text
    assert yaml.safe_load(text)["images"] == {"extra": [image]}


def test_a_base_that_this_kind_cannot_boot_is_refused_at_once(tmp_path, kubeconfig):
    (tmp_path / "kind").write_text("#!/bin/sh\n[ $1 = version ] && echo kind v0.31.0 go1.25\n")
    (tmp_path / "kind").chmod(0o755)
    env = {**kubeconfig, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    result = nodeimg("test", "127.0.0.1:1/node:v1.37.0", "--offline", env=env, check=False)
    assert result.returncode == ExitCode.UNAVAILABLE
    assert "needs kind 0.32 or later and cgroup v2, and this is kind 0.31.0" in result.stderr


def test_another_pull_on_a_worker_fails_and_keeps_the_logs(tmp_path, kubeconfig):
    image = stacks.image(config(), tmp_path)
    (tmp_path / "three.yaml").write_text(config_text(THREE_NODES))
    argv = ("test", image, "--config", "three.yaml")
    result = nodeimg(*argv, cwd=tmp_path, env=kubeconfig, check=False)
    assert result.returncode == ExitCode.UNEXPECTED_PULL
    assert "127.0.0.1:1/absent:1" in result.stderr
    assert "nodeimg test --learn" in result.stderr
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
