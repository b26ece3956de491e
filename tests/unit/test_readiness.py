"""The node's readiness checks, on states that a real cluster passes through only briefly."""

import json
import shutil

import pytest

from nodeimg.support.resources import NODE_FILES
from tests.support.cli import run

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")


def thing(name="a", generation=1, spec=None, conditions=(), **status):
    listed = [{"type": kind, "status": value, "reason": why} for kind, value, why in conditions]
    return {
        "metadata": {"name": name, "namespace": "n", "generation": generation},
        "spec": {"replicas": 2, **(spec or {})},
        "status": {"observedGeneration": 1, "conditions": listed, **status},
    }


def verdicts(check, *stream, names=("a",)):
    arguments = ["--arg", "kind", check, "--arg", "check", check, "--arg", "host", "a"]
    program = ["--from-file", NODE_FILES / "lib/ready.jq"]
    text = "".join(json.dumps(value) + "\n" for value in stream)
    lines = run("jq", "-nr", *program, *arguments, "--args", *names, input=text).stdout
    return [line.partition(" ")[0] for line in lines.splitlines()]


ROLLED_OUT = {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
EVERYWHERE = {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 3}
STUCK = [("Progressing", "False", "ProgressDeadlineExceeded")]
NOT_READY_TAINT = {"taints": [{"key": "node.kubernetes.io/not-ready"}]}


@pytest.mark.parametrize(
    ("check", "state", "verdict"),
    [
        ("Deployment", thing(**ROLLED_OUT), "ready"),
        ("Deployment", thing(spec={"replicas": 0}), "ready"),
        ("Deployment", thing(), "waiting"),
        ("Deployment", thing(generation=2, **ROLLED_OUT), "waiting"),
        ("Deployment", thing(**{**ROLLED_OUT, "replicas": 3}), "waiting"),
        ("Deployment", thing(conditions=STUCK), "failed"),
        ("Deployment", thing(generation=2, conditions=STUCK), "waiting"),
        ("DaemonSet", thing(**EVERYWHERE), "ready"),
        ("DaemonSet", thing(**{**EVERYWHERE, "numberAvailable": 2}), "waiting"),
        ("DaemonSet", thing(observedGeneration=0, desiredNumberScheduled=0), "waiting"),
        ("StatefulSet", thing(readyReplicas=2), "ready"),
        ("StatefulSet", thing(readyReplicas=1), "waiting"),
        ("Job", thing(conditions=[("Complete", "True", "")]), "ready"),
        ("Job", thing(spec={"suspend": True}), "ready"),
        ("Job", thing(failed=1), "waiting"),
        ("Job", thing(conditions=[("FailureTarget", "True", "BackoffLimitExceeded")]), "failed"),
        ("Pod", thing(phase="Succeeded"), "ready"),
        ("Pod", thing(phase="Running"), "waiting"),
        ("Pod", thing(phase="Failed"), "failed"),
        ("finished", thing(phase="Running", conditions=[("Ready", "True", "")]), "waiting"),
        ("Available", thing(conditions=[("Available", "True", "")]), "ready"),
        ("Available", thing(conditions=[("Ready", "True", "")]), "waiting"),
        ("schedulable", thing(conditions=[("Ready", "True", "")]), "ready"),
        ("schedulable", thing(spec=NOT_READY_TAINT, conditions=[("Ready", "True", "")]), "waiting"),
    ],
)
def test_a_state_gets_its_verdict(check, state, verdict):
    assert verdicts(check, {"items": [state]}) == [verdict]


def test_every_named_object_must_be_ready_at_once():
    a, b = (thing(name, readyReplicas=2) for name in "ab")
    changes = [("ADDED", a), ("DELETED", a), ("ADDED", b), ("ERROR", {}), ("ADDED", a)]
    stream = [{"items": []}, *({"type": kind, "object": obj} for kind, obj in changes)]
    assert verdicts("StatefulSet", *stream, names=("a", "b")) == ["waiting"] * 5 + ["ready"]


def test_a_node_has_joined_once_it_is_marked_as_the_first_one_is():
    first, worker = thing("a"), thing("b")
    mark = {"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///run/containerd/containerd.sock"}
    marked = [{**n, "metadata": {**n["metadata"], "annotations": mark}} for n in (first, worker)]
    stream = [{"items": items} for items in ([first, worker], [marked[0], worker], marked)]
    assert verdicts("joined", *stream, names=("a", "b")) == ["ready", "waiting", "ready"]


@pytest.mark.parametrize(
    ("owner", "reported_ready", "running", "exited"),
    [
        ("web-abc", True, ["app"], False),
        ("web-abc", True, [], True),
        ("web-abc", False, ["app"], True),
        ("web-abc", True, None, False),
        ("web-other-abc", False, [], False),
    ],
)
def test_an_exited_container_outweighs_its_workloads_status(owner, reported_ready, running, exited):
    owners = [{"kind": "ReplicaSet", "name": owner}]
    pod = {
        "metadata": {"uid": "u", "labels": {"pod-template-hash": "abc"}, "ownerReferences": owners},
        "spec": {"containers": [{"name": "app"}]},
        "status": {"phase": "Running", "containerStatuses": [{"ready": reported_ready}]},
    }
    in_runtime = {**pod, "spec": {"containers": [{"name": name} for name in running or ()]}}
    kubelets = [] if running is None else [{"items": [in_runtime]}]
    text = "".join(map(json.dumps, [*kubelets, {"items": [pod]}]))
    program = ["--from-file", NODE_FILES / "lib/exited.jq", "--arg", "kind", "Deployment"]
    assert json.loads(run("jq", "-s", *program, "--args", "web", input=text).stdout) == exited
