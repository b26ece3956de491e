"""What the first release stored keeps working: its addons.yaml, its lock and its image."""

import json
import os
import secrets
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.cli import nodeimg, run
from tests.support.kind import cluster

pytestmark = pytest.mark.cluster

FORMAT_1 = "f94dc6d"
TOP = Path(__file__).parents[2]


@pytest.fixture
def released(tmp_path):
    """Runs the released nodeimg, from the repository's history."""
    if run("git", "-C", TOP, "cat-file", "-e", FORMAT_1, check=False).returncode:
        pytest.skip("needs the repository's whole history")
    code = tmp_path / "released"
    code.mkdir()
    run("sh", "-ec", 'git -C "$0" archive "$1" | tar -x -C "$2"', TOP, FORMAT_1, code)
    env = {"PYTHONPATH": str(code), "NODEIMG_CACHE_DIR": str(tmp_path / "cache")}
    where = run(sys.executable, "-c", "import nodeimg; print(nodeimg.__file__)", env=env, cwd=code)
    assert where.stdout.startswith(str(code))
    project = shutil.copytree(code / "examples/demo", tmp_path / "project")
    return project, lambda *argv: nodeimg(*argv, cwd=project, env=env)


def test_its_config_lock_and_image_work(released):
    project, old = released
    options = (
        "--base",
        os.environ["LAB_NODE_IMAGE"],
        "--set",
        f"image={os.environ['LAB_APP_IMAGE']}",
    )
    tag = f"nodeimg-test:{secrets.token_hex(4)}"
    built = json.loads(old("build", "-t", tag, "--json", *options).stdout)
    lock = (project / "addons.lock").read_bytes()
    try:
        again = nodeimg("render", "-o", "out", "--locked", "--json", *options, cwd=project)
        rendered = json.loads(again.stdout)
        assert rendered["addons"] == built["addons"]
        assert rendered["base"]["digest"] == built["base"]["digest"]
        assert [i["digest"] for i in rendered["images"]] == [i["digest"] for i in built["images"]]
        assert nodeimg("lock", *options, cwd=project).stdout.endswith("is up to date\n")
        assert (project / "addons.lock").read_bytes() == lock

        for flag in ("--json", "--sbom"):
            assert nodeimg("inspect", tag, flag).stdout == old("inspect", tag, flag).stdout

        with cluster(tag) as booted:
            status = json.loads(booted.wait("--json").stdout)
            before = json.loads(old("wait", "--name", booted.name, "--json").stdout)
            assert status["state"] == "ready"
            assert {key: status[key] for key in before} == before

            page = project / "web.yaml"
            page.write_text(page.read_text().replace("Hello", "Goodbye"))
            nodeimg("apply", "--name", booted.name, *options[2:], cwd=project)
            text = booted.get("-n", "demo", "configmap", "page")["data"]["index.html"]
            assert text == f"Goodbye from the cluster {booted.name}\n"
    finally:
        run("docker", "rmi", tag, check=False)
