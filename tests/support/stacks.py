"""Node images for the boot tests, and ways to run a new plan in a node that is already up."""

import atexit
import json
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import yaml

from tests.support.cli import nodeimg, run

STACKS = Path(__file__).parents[1] / "stacks"
_FORGET_LAST_RUN = """
    systemctl stop nodeimg-addons
    systemctl reset-failed nodeimg-addons
    rm -rf /var/lib/nodeimg/addons /run/nodeimg/addons
"""


def stack(name, folder):
    """Copies one of the stacks into `folder`, and gives its addons.yaml as data."""
    shutil.copytree(STACKS / name, folder, dirs_exist_ok=True)
    return yaml.safe_load((folder / "addons.yaml").read_text())


def _arguments(config, folder, base):
    variables = {
        "app": os.environ["LAB_APP_IMAGE"],
        "tools": os.environ["LAB_TOOLS_IMAGE"],
        "padding": "x" * 300_000,
    }
    path = Path(folder) / "addons.yaml"
    path.write_text(
        json.dumps({"boot": os.environ.get("BOOT", "quick"), **config, "vars": variables})
    )
    return "--addons", path, "--base", os.environ[base]


def image(config, folder, base="LAB_NODE_IMAGE"):
    tag = f"nodeimg-test:{secrets.token_hex(4)}"
    nodeimg("build", *_arguments(config, folder, base), "-t", tag)
    # Kept until the end, so that later builds find its large layers in the engine.
    atexit.register(run, "docker", "rmi", tag, check=False, env=dict(os.environ))
    return tag


def replan(cluster, config, folder):
    """Runs another config's plan in a running cluster, which saves a boot. It preloads nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        context = Path(scratch) / "context"
        arguments = _arguments({**config, "images": False}, folder, "LAB_NODE_IMAGE")
        nodeimg("render", *arguments, "-o", context)
        cluster.exec("sh", "-ec", _FORGET_LAST_RUN)
        for layer in context.glob("layers/*-addons-*.tar"):
            with layer.open("rb") as data:
                run("docker", "cp", "-", f"{cluster.control_plane}:/", stdin=data)
        cluster.exec("systemctl", "start", "--no-block", "nodeimg-addons")


def inline(name, *objects, **fields):
    """An addon of the given objects."""
    return {"name": name, "manifests": [{f"{name}.yaml": yaml.safe_dump_all(objects)}], **fields}


def pod_spec(command, **fields):
    container = {"name": "app", "image": "${vars.app}", "command": ["sh", "-c", command]}
    return {"terminationGracePeriodSeconds": 0, "containers": [container], **fields}


def workload(kind, name, spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


def job(name, spec, **metadata):
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, **metadata},
        "spec": {"backoffLimit": 0, "template": {"spec": {**spec, "restartPolicy": "Never"}}},
    }


def config_map(name, /, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def states(result):
    return {addon["name"]: addon["state"] for addon in json.loads(result.stdout)["addons"]}


def addons_ready(cluster):
    conditions = cluster.get("node", cluster.control_plane)["status"]["conditions"]
    (condition,) = (entry for entry in conditions if entry["type"] == "AddonsReady")
    return condition["status"]


def assert_races_won(cluster):
    """What the stack `races` must have led to, the moment that `wait` returns."""
    gadget = cluster.get("-n", "operator", "gadget", "first")
    assert gadget["status"]["conditions"] == [{"type": "Ready", "status": "True"}]
    conditions = cluster.get("-n", "fresh", "pod", "bare")["status"]["conditions"]
    assert ("Ready", "True") in [(entry["type"], entry["status"]) for entry in conditions]
    text = cluster.get("-n", "late", "widget", "early")["spec"]["text"]
    assert text == f"é \U0001f600 \x85 $HOME ${{cluster.name}} {cluster.name}"
    assert len(cluster.get("-n", "late", "configmap", "-l", "made=once")["items"]) == 1
    stamped = cluster.get("configmap", "-A", "-l", "stamp=wanted")["items"]
    assert {item["metadata"]["name"]: item.get("data") for item in stamped} == {
        "same-addon": {"stamped": "yes"},
        "next-addon": {"stamped": "yes"},
    }
