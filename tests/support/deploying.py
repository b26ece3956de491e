"""A project with an image of its own, deployed as a user would."""

import json
import os
import random
import secrets
from contextlib import contextmanager

import yaml

from tests.support.cli import nodeimg, run
from tests.support.kind import Cluster, eventually
from tests.support.stacks import config_map, inline, workload

LOWER_BYTES = 3_000_000
TOKEN = "s3cr3t \"quoted\" 'twice' $HOME ${cluster.name} \\n é\U0001f600\nsecond line"
ENV = {"token": TOKEN}
NOTHING = {"created": [], "changed": [], "removed": [], "restarted": []}
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "login"},
    "stringData": {"token": "${input.token}"},
}


def changes(result):
    return {verb: result["changes"][verb] for verb in NOTHING}


class App:
    """`addons` is what addons.yaml lists. The image has a large lower layer and a small top one."""

    def __init__(self, folder, cluster):
        self.folder, self.cluster = folder, cluster
        self.image = f"example.test/{cluster.name}:dev"
        self.images = []
        container = {"name": "app", "image": "controller", "command": ["sleep", "1d"]}
        spec = {
            "terminationGracePeriodSeconds": 0,
            "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
            "containers": [container],
        }
        self.addons = {
            "settings": inline("settings", config_map("settings", text="one")),
            "app": inline("app", workload("DaemonSet", "app", spec)),
        }
        self.settings = {"base": os.environ["LAB_NODE_IMAGE"]}
        (folder / "lower").write_bytes(random.Random(1).randbytes(LOWER_BYTES))
        (folder / "Dockerfile").write_text(
            f"FROM {os.environ['LAB_APP_IMAGE']}\nCOPY lower /\nCOPY version /\n"
        )

    def build(self, version):
        (self.folder / "version").write_text(version)
        self.images += run("docker", "build", "-q", "-t", self.image, self.folder).stdout.split()

    def run(self, *argv, env=None, **options):
        config = {"addons": list(self.addons.values()), "images": {"local": [self.image]}}
        (draft := self.folder / secrets.token_hex(4)).write_text(json.dumps(config | self.settings))
        draft.replace(self.folder / "addons.yaml")
        env = {"KUBECONFIG": str(self.cluster.kubeconfig), **(env or {})}
        replace = () if argv[0] in ("down", "learn") else ("--image", f"controller={self.image}")
        argv = (*argv, "--name", self.cluster.name, *replace)
        return nodeimg(*argv, cwd=self.folder, env=env, **options)

    def json(self, *argv, **options):
        return json.loads(self.run(*argv, "--json", **options).stdout)

    def assert_runs_a_script_file(self):
        (self.folder / "seed me.sh").write_text("kubectl create configmap seeded\n")
        self.addons["seeder"] = {"name": "seeder", "script": {"path": "seed me.sh"}}
        assert self.json("apply")["changes"]["created"] == ["script seeder"]
        assert self.cluster.get("configmap", "seeded")

    def assert_learns_a_pull(self):
        """On the last node, which is a worker if there are any."""
        image, node = "127.0.0.1:1/absent:1", self.cluster.nodes()[-1]
        spec = json.dumps({"spec": {"nodeName": node}})
        self.cluster.kubectl("run", "puller", f"--image={image}", f"--overrides={spec}")
        eventually(lambda: "Pulling" in self.cluster.kubectl("get", "events").stdout)
        assert self.json("learn")["added"] == [image]
        written = yaml.safe_load((self.folder / "addons.yaml").read_text())
        assert written["images"]["extra"] == [image]
        self.cluster.kubectl("delete", "pod", "puller", "--now", "--wait=false")

    def versions(self):
        """What each of the app's pods runs, the old ones included."""
        pods = self.cluster.kubectl("get", "pods", "-l", "app=app", "-o", "name").stdout.split()
        return [self.cluster.kubectl("exec", pod, "--", "cat", "/version").stdout for pod in pods]


@contextmanager
def app_in(folder, cluster=None):
    """With no `cluster`, it has the name of one that does not exist yet."""
    app = App(folder, cluster or Cluster(f"t{secrets.token_hex(3)}", folder / "kubeconfig"))
    try:
        app.build("1")
        yield app
    finally:
        if not cluster:
            run("kind", "delete", "cluster", "--name", app.cluster.name, check=False)
        run("docker", "rmi", "--force", *app.images, check=False)
