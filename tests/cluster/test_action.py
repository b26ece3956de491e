import os
import secrets
import sys

import pytest

from tests.support.action import run_step
from tests.support.cli import nodeimg, run

pytestmark = pytest.mark.cluster

ADDONS = """
vars: {text: none}
addons:
  - hello.yaml: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: hello}, data: {text: "${vars.text}"}}
"""


def test_the_action_builds_boots_and_waits(tmp_path):
    name, text = f"t{secrets.token_hex(3)}", "it's $(not) `a` command; *"
    (tmp_path / "my addons.yaml").write_text(ADDONS)
    nodeimg("init", "--kind-config", "--addons", "my addons.yaml", cwd=tmp_path)
    with (tmp_path / "kind.yaml").open("a") as config:
        config.write(f"name: {name}\n")
    inputs = {
        "addons": "my addons.yaml",
        "image": f"nodeimg-test/{name}:ci",
        "base": os.environ["LAB_NODE_IMAGE"],
        "set": f"text={text}\n",
        "kind-config": "kind.yaml",
    }
    env = {
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "NODEIMG_CACHE_DIR": os.environ["NODEIMG_CACHE_DIR"],
    }
    try:
        run_step("Check", tmp_path, inputs, env=env)
        run_step("Build", tmp_path, inputs, env=env)
        assert run_step("Create", tmp_path, inputs, env=env)[1] == {"name": name}
        found = run("kubectl", "get", "cm/hello", "-o", "jsonpath={.data.text}", env=env)
        assert found.stdout == text
    finally:
        run("kind", "delete", "cluster", "--name", name, env=env, check=False)
        run("docker", "rmi", inputs["image"], check=False)
