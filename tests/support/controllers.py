"""Plays the controllers and the kubelet for a loopback node, to hold a brief state still."""

import os
import secrets
import shutil
import time
from dataclasses import dataclass

from tests.support.kind import eventually
from tests.support.node import MERGE_PATCH, NAME, LoopbackNode

_CONTAINERS = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"


def ago(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds))


def conditions(**reasons):
    """`Ready=True` holds, and `Ready="Why"` does not."""
    return {
        "conditions": [
            {
                "type": name,
                "status": str(why is True),
                "reason": "Fine" if why is True else why,
                "message": "",
                "lastTransitionTime": ago(60),
            }
            for name, why in reasons.items()
        ]
    }


@dataclass(frozen=True)
class Controllers:
    node: LoopbackNode
    namespace: str

    def path(self, plural, name="", api="/api/v1"):
        return f"{api}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def deployment(self, name):
        return self.path("deployments", name, "/apis/apps/v1")

    def patch(self, path, **body):
        """Once the object exists."""
        http, headers = self.node.server.http, {"Content-Type": MERGE_PATCH}
        eventually(lambda: http.get(path).is_success)
        answer = http.patch(path, json=body, headers=headers)
        assert answer.is_success, answer.text

    def set_status(self, path, **status):
        self.patch(f"{path}/status", status=status)

    def roll_out(self, name, node=NAME, **spec):
        """Gives a Deployment one pod that runs, and the status for it."""
        eventually(lambda: self.node.server.http.get(self.deployment(name)).is_success)
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-1", "uid": "1"}
        labels = {"app": name, "pod-template-hash": "1"}
        pod = {
            "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app"}], **spec},
        }
        self.node.server.http.post(self.path("pods"), json=pod).raise_for_status()
        self.run_container(name)
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        self.set_status(self.deployment(name), observedGeneration=1, **dict.fromkeys(counts, 1))

    def run_container(self, pod, age=60, **fields):
        """Its process is this test's parent, which sleeps."""
        name = secrets.token_hex(8)
        folder = self.node.path(f"{_CONTAINERS}/{name}")
        folder.mkdir(parents=True)
        (folder / "init.pid").write_text(str(os.getppid()))
        container = {
            "name": "app",
            "image": "app",
            "imageID": "",
            "containerID": f"containerd://{name}",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": ago(age)}},
            **fields,
        }
        status = {"phase": "Running", "containerStatuses": [container], **conditions(Ready=True)}
        self.set_status(self.path("pods", pod), **status)

    def end_containers(self):
        """As a restart of the node does, before the kubelet has noticed."""
        shutil.rmtree(self.node.path(_CONTAINERS))
