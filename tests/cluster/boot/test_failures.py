"""Failures that explain themselves. One cluster boots with a failing Job, then runs other plans."""

import json
import time
from datetime import datetime

import pytest

from nodeimg.support.errors import ExitCode
from tests.support import stacks
from tests.support.cli import nodeimg
from tests.support.kind import cluster as boot
from tests.support.kind import eventually
from tests.support.stacks import config_map, inline, pod_spec, workload

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    image = stacks.image(stacks.stack("failures", folder), folder)
    with boot(image) as made:
        yield made


@pytest.fixture
def outcome(cluster, tmp_path):
    def run_plan(*addons, flags=("--timeout", "2m")):
        stacks.replan(cluster, {"addons": addons}, tmp_path)
        return cluster.wait("--json", *flags, check=False)

    return run_plan


def test_a_failed_job_gives_its_log_and_stops_what_follows(cluster, record_property):
    result = cluster.wait("--json", check=False)
    ended = time.time()
    assert result.returncode == ExitCode.ADDON_FAILED
    assert stacks.states(result) == {
        "fine": "ready",
        "migration": "failed",
        "after-migration": "not-started",
    }
    for words in ("Job default/migrate", "BackoffLimitExceeded", "status 3", "no such table"):
        assert words in result.stderr
    assert "after-migration was not started: it waits for migration" in result.stderr

    gate = cluster.exec("/user/addons/bin/wait", check=False)
    assert gate.returncode == result.returncode
    assert gate.stdout.endswith(json.loads(result.stdout)["report"] + "\n")
    assert stacks.addons_ready(cluster) == "False"
    failed = cluster.get("job", "migrate")["status"]["conditions"][0]["lastTransitionTime"]
    record_property("seconds_to_verdict", ended - datetime.fromisoformat(failed).timestamp())


def test_a_refused_object_fails_at_once_in_the_api_servers_words(outcome):
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web"},
        "spec": {"clusterIP": "192.0.2.1", "ports": [{"port": 80}]},
    }
    result = outcome(inline("web", service, timeout="1h"), inline("next", config_map("next")))
    assert result.returncode == ExitCode.ADDON_FAILED
    assert stacks.states(result) == {"web": "failed", "next": "not-started"}
    assert "Service default/web" in result.stderr
    assert "failed to allocate IP 192.0.2.1" in result.stderr


def test_a_crash_loop_times_out_with_the_containers_last_words(cluster, outcome):
    crash = workload("Deployment", "crash", pod_spec("echo config is missing; exit 9"))
    crash["spec"]["minReadySeconds"] = 5
    outcome(inline("crash", crash, timeout="10s"), flags=("--timeout", "0"))
    eventually(lambda: "exitCode" in json.dumps(cluster.get("pods", "-l", "app=crash")))
    for flags in (("--timeout", "0"), ()):
        result = cluster.wait("--json", *flags, check=False)
        assert result.returncode == ExitCode.TIMEOUT
        for words in ("Deployment default/crash", "status 9", "config is missing"):
            assert words in result.stderr
    assert stacks.states(result) == {"crash": "timeout"}


def test_a_pod_that_cannot_start_gives_the_kubelets_warning(outcome):
    spec = pod_spec("sleep 999", volumes=[{"name": "v", "secret": {"secretName": "absent"}}])
    spec["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
    result = outcome(inline("mount", workload("Deployment", "mount", spec), timeout="4s"))
    assert result.returncode == ExitCode.TIMEOUT
    assert 'secret "absent" not found' in result.stderr


def test_a_failed_script_gives_its_output_and_unrelated_addons_go_on(cluster, outcome):
    result = outcome(
        {
            "name": "setup",
            "script": 'printf "a \\"quoted\\"\\t\\\\ word\\n"\nfalse\necho unreached',
        },
        {"name": "other", "needs": [], "script": "sleep 1; kubectl create configmap went-on"},
    )
    assert result.returncode == ExitCode.ADDON_FAILED
    assert 'a "quoted" \\ word' in result.stderr
    assert "unreached" not in result.stderr
    eventually(lambda: "went-on" in cluster.kubectl("get", "configmaps").stdout)


def test_a_network_addon_beside_kinds_own_is_an_error(outcome):
    result = outcome(inline("cni", config_map("cni"), phase="network"))
    assert result.returncode == ExitCode.ADDON_FAILED
    assert "disableDefaultCNI" in result.stderr


def test_a_kind_that_never_appears_is_named(outcome):
    thing = {"apiVersion": "none.example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
    result = outcome(inline("thing", thing, timeout="2s"))
    assert result.returncode == ExitCode.TIMEOUT
    assert "Thing" in result.stderr
    assert "does not serve this kind" in result.stderr


def test_an_unknown_cluster_and_a_plain_node_are_told_apart(cluster):
    result = nodeimg("wait", "--name", "absent", check=False)
    assert result.returncode == ExitCode.NO_CLUSTER
    assert cluster.name in result.stderr

    cluster.exec("mv", "/user", "/elsewhere")
    try:
        assert cluster.wait(check=False).returncode == ExitCode.NOT_NODEIMG
    finally:
        cluster.exec("mv", "/elsewhere", "/user")
