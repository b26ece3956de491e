"""The lab's own tests: the step cache, tests/lab/run, and one cluster."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.lab import host, network_addon, steps
from tests.support.kind import needs_the_lab

RUN = host.SOURCE / "run"
cluster = pytest.mark.cluster


@pytest.fixture
def parts(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "PARTS", tmp_path / "parts")
    return tmp_path / "parts"


def test_a_changed_input_rebuilds_only_the_steps_made_from_it(parts, tmp_path):
    built = []
    recipe = tmp_path / "recipe"

    def build(folder):
        built.append(folder.name.partition("-")[0])

    def assemble(text):
        built.clear()
        recipe.write_text(text)
        needs = [steps.Step("fixed", build), steps.Step("edited", build, recipe)]
        top = steps.Step("top", build, *needs)
        steps.assemble([top])
        steps.prune([top])
        return sorted(built)

    assert assemble("one") == ["edited", "fixed", "top"]
    assert assemble("one") == []
    assert assemble("two") == ["edited", "top"]
    assert len(list(parts.glob("*/"))) == 3


def test_an_interrupted_step_starts_again_from_an_empty_folder(parts):
    seen = []

    def build(folder):
        seen.append(list(folder.iterdir()))
        (folder / "half").touch()
        if len(seen) == 1:
            raise host.LabError("interrupted")

    with pytest.raises(host.LabError):
        steps.assemble([steps.Step("flaky", build)])
    steps.assemble([steps.Step("flaky", build)])
    assert seen == [[], []]


@cluster
@needs_the_lab
def test_run_keeps_the_folder_the_environment_and_the_exit_code(tmp_path):
    done = subprocess.run(
        [RUN, "sh", "-c", 'echo "$PWD $GREETING"; exit 7'],
        cwd=tmp_path,
        env={**os.environ, "GREETING": "hello"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (7, f"{tmp_path} hello\n")


@cluster
@needs_the_lab
def test_run_passes_signals_on():
    program = "import time; print(flush=True); time.sleep(60)"
    with subprocess.Popen([RUN, sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(10) == 128 + signal.SIGTERM


@cluster
@needs_the_lab
@pytest.mark.parametrize("engine", ["docker", "containerd", "podman"])
def test_each_engine_pulls_and_runs(engine):
    command = ["docker", "run", "--rm", os.environ["LAB_APP_IMAGE"], "echo", "hello"]
    assert host.call(RUN, "--engine", engine, *command) == "hello\n"


@pytest.fixture
def kubectl(tmp_path):
    """kubectl for a dual-stack cluster of two nodes, with the lab's network as an addon."""
    subnets = "10.244.0.0/16,fd00:10:244::/56"
    config = {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "networking": {"ipFamily": "dual", "podSubnet": subnets, "disableDefaultCNI": True},
        "nodes": [{"role": "control-plane"}, {"role": "worker"}],
    }
    (tmp_path / "kind.json").write_text(json.dumps(config))
    network, app = os.environ["LAB_NETWORK_IMAGE"], os.environ["LAB_APP_IMAGE"]
    (tmp_path / "network.yaml").write_text(network_addon.manifest(network, subnets))
    env = {**os.environ, "KUBECONFIG": str(tmp_path / "kubeconfig"), "KIND_CLUSTER_NAME": "lab"}
    try:
        options = ("--image", env["LAB_NODE_IMAGE"], "--config", tmp_path / "kind.json")
        host.call("kind", "create", "cluster", *options, env=env)
        for image in (network, app):
            host.call("docker", "pull", image)
            host.call("kind", "load", "docker-image", image, env=env)
        host.call("kubectl", "create", "--filename", tmp_path / "network.yaml", env=env)
        yield lambda *words: host.call("kubectl", *words, env=env)
    finally:
        host.call("kind", "delete", "cluster", env=env)


@cluster
@needs_the_lab
def test_pods_reach_each_other_across_nodes_by_address_and_by_service_name(kubectl):
    kubectl("wait", "--for=create", "serviceaccount/default")
    for role in ("control-plane", "worker"):
        placement = json.dumps({"spec": {"nodeName": f"lab-{role}"}})
        options = (f"--image={os.environ['LAB_APP_IMAGE']}", f"--overrides={placement}")
        kubectl("run", role, *options, "--", "httpd", "-f", "-h", "/etc")
    kubectl("expose", "pod", "worker", "--port=80")
    kubectl("wait", "--for=condition=Ready", "--timeout=2m", "pods", "--all", "--all-namespaces")

    ipv4, ipv6 = kubectl("get", "pod/worker", "-o=jsonpath={.status.podIPs[*].ip}").split()
    for address in (ipv4, f"[{ipv6}]", "worker"):
        fetch = f"until wget -q -T 2 -O - 'http://{address}/hostname'; do sleep 1; done"
        answer = kubectl("exec", "control-plane", "--", "timeout", "30", "sh", "-c", fetch)
        assert answer == "worker\n"
