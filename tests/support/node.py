"""The node's real scripts, in a folder that stands for a node, against a loopback API server.

No kubelet or controller runs, so a test writes the statuses that it needs.
"""

import json
import os
import shutil
import signal
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nodeimg.api.run import Settings
from nodeimg.bundle.prepare import prepare
from nodeimg.cluster.node import Node
from nodeimg.config.load import load_config
from nodeimg.support import node_paths
from nodeimg.support.progress import Progress
from nodeimg.support.resources import NODE_FILES
from tests.support.apiserver import ApiServer
from tests.support.cli import run
from tests.support.kind import eventually

NAME = "loop-control-plane"
MERGE_PATCH = "application/merge-patch+json"
_KUBEADM_CONF = f"""
controlPlaneEndpoint: {NAME}:6443
podSubnet: 10.244.0.0/16
serviceSubnet: 10.96.0.0/16
advertiseAddress: 127.0.0.1
"""
_SYSTEMCTL = """#!/bin/bash
unit=$NODEIMG_ROOT/unit
is_active() { [[ -s $unit ]] && grep -qs '^State:.[^Z]' "/proc/$(<"$unit")/status"; }
stop() { is_active && kill "$(<"$unit")"; while is_active; do sleep 0.01; done; : >"$unit"; }
start() {
  is_active && return
  setsid "$NODEIMG_ROOT/user/addons/bin/apply" &>>"$unit.log" </dev/null &
  echo $! >"$unit"
}
for descriptor in {3..30}; do exec {descriptor}>&-; done
case " $* " in
  *' stop '*) stop ;;
  *' start '*) start ;;
  *' restart '*) stop; start ;;
  *' is-active '*) is_active ;;
  *' is-failed '*) exit 1 ;;
esac
"""
# Stands for `docker`, as far as `exec` and `ps` go.
_ENGINE = """#!/bin/bash
export NODEIMG_ROOT={root} NODEIMG_SERVER={server} HOSTNAME={name} PATH={root}/bin:$PATH
[[ $1 == exec ]] || exec echo {name} Up
while [[ $1 != {name} ]]; do shift; done
shift
exec "${{@//\\/user\\/addons\\/bin\\//$NODEIMG_ROOT/user/addons/bin/}}"
"""


@dataclass(frozen=True)
class LoopbackNode:
    root: Path
    server: ApiServer

    @property
    def node(self):
        """As the product's own code reaches a node."""
        return Node(str(self.root / "bin/engine"), NAME)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def exec(self, *argv, **options):
        return run(*self.node.command(*argv), **options)

    def bake(self, files):
        """Puts the scripts and a plan's files where an image has them."""
        addons = self.path(node_paths.ADDONS)
        shutil.rmtree(addons, ignore_errors=True)
        for folder in ("bin", "lib"):
            shutil.copytree(NODE_FILES / folder, addons / folder)
        for program in (addons / "bin").iterdir():
            program.chmod(0o755)
        for name, data in files.items():
            (addons / name).parent.mkdir(parents=True, exist_ok=True)
            (addons / name).write_bytes(data)

    def start(self):
        """Starts the runner, as a boot or restart does, and returns at once."""
        self.exec("systemctl", "stop", "nodeimg-addons")
        shutil.rmtree(self.path("/run/nodeimg"), ignore_errors=True)
        self.exec("systemctl", "start", "nodeimg-addons")

    def run(self, files=None):
        """Runs a plan, or the last one again, until the runner ends. Gives its last status."""
        if files is not None:
            self.bake(files)
        self.start()
        return self.finish()

    def finish(self, seconds=60):
        eventually(lambda: self.exec("systemctl", "is-active", check=False).returncode, seconds)
        return self.status()

    def wait(self, *argv):
        """Runs the node's `wait --json`. Gives its exit code and its last status."""
        result = self.exec(node_paths.WAIT, "--json", *argv, check=False)
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout.splitlines()[-1])

    def status(self):
        return json.loads(self.path("/var/log/nodeimg/status.json").read_text())

    def log(self):
        return self.path("/var/log/nodeimg/addons.log").read_text()


def plan_files(folder, *addons, **settings):
    """The plan of an addons.yaml with these addons and other keys, which is written in `folder`."""
    path = folder / "addons.yaml"
    config = {"kubernetes": "1.34", "images": False, "addons": addons, **settings}
    path.write_text(json.dumps(config))
    bundle = prepare(load_config(str(path), progress=Progress()), Settings(str(path)).context())
    assert bundle.files, bundle.problems
    return bundle.files


@contextmanager
def loopback_node(server, root):
    """A node in which kind has finished, with nothing of nodeimg until `bake`."""
    address = server.url.removeprefix("https://")
    for name, text in {
        "etc/kubernetes/admin.conf": server.admin_conf,
        "kind/kubeadm.conf": _KUBEADM_CONF,
        "var/lib/nodeimg/addons/nodes": f"{NAME}\n",
        "bin/systemctl": _SYSTEMCTL,
        "bin/engine": _ENGINE.format(root=root, server=address, name=NAME),
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    _act_as_kind(server)
    try:
        yield LoopbackNode(root, server)
    finally:
        with suppress(OSError, ValueError):
            pid = int((root / "unit").read_text())
            if str(root) in Path(f"/proc/{pid}/cmdline").read_text():
                os.killpg(pid, signal.SIGTERM)


def _act_as_kind(server):
    def core(kind, name, **metadata):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}}

    server.http.delete("/api/v1/nodes")
    node = {
        **core("Node", NAME),
        "spec": {"providerID": f"kind://docker/loop/{NAME}"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }
    server.http.post("/api/v1/nodes", json=node).raise_for_status()
    untainted = {"json": {"spec": {"taints": None}}, "headers": {"Content-Type": MERGE_PATCH}}
    server.http.patch(f"/api/v1/nodes/{NAME}", **untainted).raise_for_status()
    assert not server.apply(core("Namespace", "local-path-storage"))
    assert not server.apply(core("ConfigMap", "local-path-config", namespace="local-path-storage"))
