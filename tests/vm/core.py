"""Boot, preloading and restart on cgroup v2. These run inside the emulated machine, in order."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import run
from tests.support.kind import cluster, eventually

IMAGE = "localhost/nodeimg-vm:test"
ENGINE = os.environ["KIND_EXPERIMENTAL_PROVIDER"]


@pytest.fixture(scope="module")
def booted():
    with cluster(IMAGE) as made:
        yield made


def in_node(booted, *argv):
    return run(ENGINE, "exec", booted.control_plane, *argv, check=False).stdout


def assert_web_answers(booted):
    fetch = ("wget", "-q", "-O", "-", "http://127.0.0.1/passwd")
    assert "root:" in booted.kubectl("exec", "deployment/web", "--", *fetch).stdout


def test_the_machine_has_cgroup_v2_and_podman_has_no_root():
    assert Path("/sys/fs/cgroup/cgroup.controllers").exists()
    assert (os.geteuid() == 0) == (ENGINE == "docker")


def test_it_boots_with_linked_images_and_pulls_nothing(booted):
    status = json.loads(booted.wait("--json").stdout)
    assert [addon["state"] for addon in status["addons"]] == ["ready", "ready"]
    assert (status["images"]["state"], status["images"]["method"]) == ("ready", "link")
    assert booted.get("events", "-A", "--field-selector=reason=Pulling")["items"] == []
    assert_web_answers(booted)


def test_a_wait_that_lands_as_systemd_starts_does_not_hold_up_the_kubelet(booted):
    run(ENGINE, "stop", booted.control_plane)
    argv = [sys.executable, "-m", "nodeimg", "wait", "--name", booted.name, "--timeout=5m"]
    with subprocess.Popen([ENGINE, "start", booted.control_plane]):
        assert subprocess.run(argv, check=False).returncode == 0
    assert_web_answers(booted)
    assert "NRestarts=0" in in_node(booted, "systemctl", "show", "kubelet", "--property=NRestarts")


def test_a_wait_ends_with_its_client(booted):
    def waiting():
        return in_node(booted, "pgrep", "-f", "addons/bin/wai[t]")

    booted.kubectl(
        "patch", "deployment/web", "-p", '{"spec": {"minReadySeconds": 500, "replicas": 2}}'
    )
    argv = [sys.executable, "-m", "nodeimg", "wait", "--name", booted.name]
    with subprocess.Popen(argv) as client:
        eventually(waiting)
        client.terminate()
    eventually(lambda: not waiting())
