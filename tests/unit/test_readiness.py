"""The rules of ready.jq, on a table of the states that kstatus tells apart, and of their kin."""

import json
import random

import pytest

from nodeimg.support.resources import NODE_FILES
from tests.support.cli import run

LIB = NODE_FILES / "lib"


def thing(name="a", generation=1, spec=None, conditions=(), metadata=None, **status):
    """A condition is its type, status and reason, and may add the generation that it saw."""
    keys = ("type", "status", "reason", "observedGeneration")
    listed = [dict(zip(keys, condition, strict=False)) for condition in conditions]
    return {
        "metadata": {"name": name, "namespace": "n", "generation": generation, **(metadata or {})},
        "spec": {"replicas": 2, **(spec or {})},
        "status": {"observedGeneration": 1, "conditions": listed, **status},
    }


def jq(*arguments, values):
    text = "".join(json.dumps(value) + "\n" for value in values)
    return run("jq", "-L", LIB, *arguments, input=text).stdout.splitlines()


def verdicts(check, *stream, names=("a",)):
    arguments = ["--arg", "kind", check, "--arg", "check", check, "--arg", "host", "a"]
    lines = jq("-nr", "-f", LIB / "watch.jq", *arguments, "--args", *names, values=stream)
    return [line.partition(" ")[0] for line in lines]


def judged(cases):
    """One jq for all the cases, since it is slow to start."""
    program = """include "ready"; . as [$check, $state] | $state
        | [fault($check) + subject($check)][0]
        | if . == null then "ready" elif .failed then "failed" else "waiting" end"""
    return jq("-r", program, values=[case[:2] for case in cases])


def counts(replicas=2, updated=2, available=2, **more):
    return {
        "replicas": replicas,
        "updatedReplicas": updated,
        "readyReplicas": 2,
        "availableReplicas": available,
        **more,
    }


def everywhere(updated=3, available=3):
    return {
        "desiredNumberScheduled": 3,
        "updatedNumberScheduled": updated,
        "numberReady": 3,
        "numberAvailable": available,
    }


def strategy(**fields):
    return {"updateStrategy": fields}


def taint(effect):
    return {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": effect}]}


READY = [("Ready", "True", "")]
ROLLED_OUT = [("Progressing", "True", "NewReplicaSetAvailable"), ("Available", "True", "")]
ROLLING = [("Progressing", "True", "ReplicaSetUpdated"), ("Available", "True", "")]
PAUSED = [("Progressing", "Unknown", "DeploymentPaused"), ("Available", "True", "")]
STUCK = [("Progressing", "False", "ProgressDeadlineExceeded")]
REVISIONS = {"currentRevision": "old", "updateRevision": "new"}
DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
NO_SUBRESOURCE = {"managedFields": [{"manager": "operator"}]}
BALANCED = {"type": "LoadBalancer"}

CASES = {
    "Deployment": {
        "rolled out": (thing(conditions=ROLLED_OUT, **counts()), "ready"),
        "scaled to 0": (thing(spec={"replicas": 0}), "ready"),
        "no status": ({**thing(), "status": {}}, "waiting"),
        "no status, scaled to 0": ({**thing(spec={"replicas": 0}), "status": {}}, "waiting"),
        "older generation": (thing(generation=2, conditions=ROLLED_OUT, **counts()), "waiting"),
        "too few pods": (thing(**counts(1, 1, 1)), "waiting"),
        "ready but not available": (thing(**counts(available=1)), "waiting"),
        "old pods": (thing(**counts(replicas=3)), "waiting"),
        "not updated": (thing(**counts(updated=1)), "waiting"),
        "rolling": (thing(conditions=ROLLING, **counts()), "waiting"),
        "unavailable": (thing(conditions=[("Available", "False", "")], **counts()), "waiting"),
        "paused later": (thing(spec={"paused": True}, conditions=PAUSED, **counts()), "ready"),
        "past its deadline": (thing(conditions=STUCK), "failed"),
        "changed since its deadline": (thing(generation=2, conditions=STUCK), "waiting"),
        "being deleted": (thing(metadata=DELETED, conditions=ROLLED_OUT, **counts()), "waiting"),
    },
    "StatefulSet": {
        "all available": (thing(**counts()), "ready"),
        "within minReadySeconds": (thing(**counts(available=0)), "waiting"),
        "scaling down": (thing(**counts(replicas=3)), "waiting"),
        "old revision": (thing(**counts(**REVISIONS)), "waiting"),
        "partition done": (
            thing(spec=strategy(rollingUpdate={"partition": 1}), **counts(updated=1, **REVISIONS)),
            "ready",
        ),
        "partition under way": (
            thing(spec=strategy(rollingUpdate={"partition": 0}), **counts(updated=1)),
            "waiting",
        ),
        "on delete": (thing(spec=strategy(type="OnDelete"), **counts(updated=0)), "ready"),
        "on delete, down": (thing(spec=strategy(type="OnDelete"), **counts(2, 0, 1)), "waiting"),
    },
    "DaemonSet": {
        "everywhere": (thing(**everywhere()), "ready"),
        "for no node": (thing(desiredNumberScheduled=0), "ready"),
        "not yet counted": (thing(observedGeneration=0, desiredNumberScheduled=0), "waiting"),
        "no status": ({**thing(), "status": {}}, "waiting"),
        "within minReadySeconds": (thing(**everywhere(available=2)), "waiting"),
        "old pods": (thing(**everywhere(updated=2)), "waiting"),
        "on delete": (thing(spec=strategy(type="OnDelete"), **everywhere(updated=0)), "ready"),
    },
    "ReplicaSet": {
        "all available": (thing(**counts()), "ready"),
        "within minReadySeconds": (thing(**counts(available=1)), "waiting"),
        "old pods": (thing(**counts(replicas=3)), "waiting"),
        "refused": (thing(conditions=[("ReplicaFailure", "True", "")], **counts()), "waiting"),
    },
    "ReplicationController": {"within minReadySeconds": (thing(**counts(2, 2, 1)), "waiting")},
    "Job": {
        "complete": (thing(conditions=[("Complete", "True", "")]), "ready"),
        "suspended": (thing(spec={"suspend": True}), "ready"),
        "running": (thing(active=1), "waiting"),
        "retrying": (thing(failed=1), "waiting"),
        "failed": (thing(conditions=[("Failed", "True", "")]), "failed"),
        "about to fail": (thing(conditions=[("FailureTarget", "True", "")]), "failed"),
    },
    "Pod": {
        "ready": (thing(phase="Running", conditions=READY), "ready"),
        "succeeded": (thing(phase="Succeeded"), "ready"),
        "no status": ({**thing(), "status": {}}, "waiting"),
        "not ready": (thing(phase="Running"), "waiting"),
        "being deleted": (thing(phase="Running", conditions=READY, metadata=DELETED), "waiting"),
        "failed": (thing(phase="Failed"), "failed"),
    },
    "finished": {"only ready": (thing(phase="Running", conditions=READY), "waiting")},
    "CustomResourceDefinition": {
        "established": (thing(conditions=[("Established", "True", "")]), "ready"),
        "installing": (thing(conditions=[("Established", "False", "Installing")]), "waiting"),
        "no CA yet": (thing(conditions=[("Established", "False", "InvalidCABundle")]), "waiting"),
        "names refused": (thing(conditions=[("NamesAccepted", "False", "KindConflict")]), "failed"),
    },
    "Ready": {
        "true": (thing(conditions=READY), "ready"),
        "absent": (thing(), "waiting"),
        "older status": (thing(generation=2, conditions=READY), "waiting"),
        "older status, as text": (
            thing(generation=2, observedGeneration="1", conditions=READY),
            "waiting",
        ),
        "a hash for a generation": (thing(observedGeneration="5d9f", conditions=READY), "ready"),
        "older condition": (
            thing(generation=2, observedGeneration=2, conditions=[("Ready", "True", "", 1)]),
            "waiting",
        ),
        "no status subresource": (
            thing(generation=2, metadata=NO_SUBRESOURCE, conditions=READY),
            "ready",
        ),
        "reconciling": (thing(conditions=[*READY, ("Reconciling", "True", "")]), "waiting"),
        "stalled": (thing(conditions=[("Stalled", "True", "")]), "failed"),
        "stalled before a change": (
            thing(generation=2, observedGeneration=2, conditions=[("Stalled", "True", "", 1)]),
            "waiting",
        ),
        "a string for a template": (thing(spec={"template": "{{ . }}"}), "waiting"),
    },
    "conditions": {
        "none": (thing(), "ready"),
        "no status": ({"metadata": {"name": "a"}}, "ready"),
        "not ready": (thing(conditions=[("Ready", "False", "")]), "waiting"),
        "stalled": (thing(conditions=[("Stalled", "True", "")]), "failed"),
    },
    "APIService": {
        "available": (thing(conditions=[("Available", "True", "")]), "ready"),
        "another condition": (thing(conditions=READY), "waiting"),
    },
    "ClusterServiceVersion": {
        "succeeded": (thing(phase="Succeeded"), "ready"),
        "installing": (thing(phase="Installing"), "waiting"),
        "no status": ({"metadata": {"name": "a"}}, "waiting"),
    },
    "LoadBalancer": {
        "address": (thing(spec=BALANCED, loadBalancer={"ingress": [{"ip": "::1"}]}), "ready"),
        "no address": (thing(spec=BALANCED, loadBalancer={}), "waiting"),
    },
    "schedulable": {
        "ready": (thing(conditions=READY), "ready"),
        "tainted": (thing(spec=taint("NoSchedule"), conditions=READY), "waiting"),
        "a lingering taint": (thing(spec=taint("NoExecute"), conditions=READY), "ready"),
    },
}


@pytest.mark.parametrize("check", CASES)
def test_a_state_gets_its_verdict(check):
    cases = CASES[check]
    found = judged([(check, state) for state, _ in cases.values()])
    assert dict(zip(cases, found, strict=True)) == {name: case[1] for name, case in cases.items()}


def test_a_custom_resource_of_any_shape_gets_a_verdict():
    choose = random.Random(11).choice
    keys = "conditions observedGeneration template metadata labels type status reason message"
    scalars = [None, True, 1, 2.5, "", "Ready", "Stalled", "True"]

    def anything(depth):
        shape = choose(("scalar", "list", "object", "object")) if depth else "scalar"
        if shape == "list":
            return [anything(depth - 1) for _ in range(2)]
        if shape == "object":
            return {choose(keys.split()): anything(depth - 1) for _ in range(6)}
        return choose(scalars)

    cases = [
        (choose(("Ready", "conditions")), {**thing(), "spec": anything(4), "status": anything(3)})
        for _ in range(400)
    ]
    assert len(judged(cases)) == len(cases)


def test_every_named_object_must_be_ready_at_once():
    a, b = (thing(name, **counts()) for name in "ab")
    changes = [("ADDED", a), ("DELETED", a), ("ADDED", b), ("ERROR", {}), ("ADDED", a)]
    stream = [{"items": []}, *({"type": kind, "object": obj} for kind, obj in changes)]
    assert verdicts("StatefulSet", *stream, names=("a", "b")) == ["waiting"] * 5 + ["ready"]


def test_a_node_has_joined_once_it_is_marked_as_the_first_one_is():
    first, worker = thing("a"), thing("b")
    mark = {"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///run/containerd/containerd.sock"}
    marked = [{**n, "metadata": {**n["metadata"], "annotations": mark}} for n in (first, worker)]
    stream = [{"items": items} for items in ([first, worker], [marked[0], worker], marked)]
    assert verdicts("joined", *stream, names=("a", "b")) == ["ready", "waiting", "ready"]
