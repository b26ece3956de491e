import json
import os
import secrets
import sys

import pytest

from tests.support.action import run_step
from tests.support.cli import nodeimg, run
from tests.support.kind import THREE_NODES, config_text

pytestmark = pytest.mark.cluster

ADDONS = """
vars: {text: none}
inputs: {token: {}}
addons:
  - hello.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: hello}
      data: {text: "${vars.text}", token: "${input.token}"}
  - name: extra
    start: manual
    script: kubectl create configmap extra
"""


@pytest.mark.parametrize("push", ["false", "true"])
def test_the_action_builds_boots_and_waits(tmp_path, push):
    name, text = f"t{secrets.token_hex(3)}", "it's $(not) `a` command; *"
    (tmp_path / "my addons.yaml").write_text(ADDONS)
    nodeimg("init", "--kind-config", "--addons", "my addons.yaml", cwd=tmp_path)
    with (tmp_path / "kind.yaml").open("a") as config:
        config.write(f"name: {name}\n")
    if push == "true":
        (tmp_path / "kind.yaml").write_text(config_text({"name": name, **THREE_NODES}))
    inputs = {
        "addons": "my addons.yaml",
        "image": f"{os.environ['LAB_REGISTRY']}/nodeimg-test/{name}:ci",
        "base": os.environ["LAB_NODE_IMAGE"],
        "set": f"text={text}\n",
        "inputs": "token\n",
        "start": "extra",
        "push": push,
        "kind-config": "kind.yaml",
    }
    env = {
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "NODEIMG_CACHE_DIR": os.environ["NODEIMG_CACHE_DIR"],
        "token": "two\nlines",
    }
    # An older image under the same tag, which must not be the one that boots.
    run("docker", "tag", inputs["base"], inputs["image"])
    outputs = {}
    try:
        run_step("Check", tmp_path, inputs, env=env)
        outputs = run_step("Run", tmp_path, inputs, env=env)[1]
        assert (outputs["name"], "@sha256:" in outputs.get("reference", "")) == (
            name,
            push == "true",
        )
        found = run("kubectl", "get", "cm/hello", "-o", "jsonpath={.data}", env=env)
        assert json.loads(found.stdout) == {"text": text, "token": "two\nlines"}
        run("kubectl", "get", "cm/extra", env=env)
    finally:
        run("kind", "delete", "cluster", "--name", name, env=env, check=False)
        run("docker", "rmi", inputs["image"], outputs.get("reference", "none"), check=False)
