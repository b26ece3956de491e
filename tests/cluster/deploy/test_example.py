"""examples/operator, run as its README says, and the pytest fixture with it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.cli import run
from tests.support.kind import THREE_NODES, config_text

pytestmark = pytest.mark.cluster

EXAMPLE = Path(__file__).parents[3] / "examples/operator"
IMAGE = "example.test/greeter:dev"


@pytest.fixture
def example(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "addons.yaml").open("a") as addons:
        addons.write(f"base: {os.environ['LAB_NODE_IMAGE']}\n")
    python = f"--build-arg=PYTHON={os.environ['LAB_TOOLS_IMAGE']}"
    run("docker", "build", python, "-t", IMAGE, tmp_path)
    clusters = run("kind", "get", "clusters").stdout
    yield tmp_path
    run("docker", "rmi", IMAGE)
    assert run("kind", "get", "clusters").stdout == clusters


def test_its_suite_passes(example):
    result = run(sys.executable, "-m", "pytest", cwd=example)
    assert "2 passed" in result.stdout
    assert not (example / "nodeimg-logs").exists()


def test_workers_share_one_cluster_and_a_failure_keeps_its_logs(example):
    (example / "kind.yaml").write_text(config_text(THREE_NODES))
    (example / "tests/test_more.py").write_text(
        "import os, pathlib\n"
        "def test_fails(nodeimg_cluster):\n"
        "    pathlib.Path(os.environ['PYTEST_XDIST_WORKER']).write_text(nodeimg_cluster.name)\n"
        "    assert False\n"
    )
    result = run(sys.executable, "-m", "pytest", "-n2", "--dist=each", cwd=example, check=False)
    assert "2 failed, 4 passed" in result.stdout, result.stdout
    names = [path.read_text() for path in example.glob("gw*")]
    assert names == [names[0]] * 2
    assert list(example.glob(f"nodeimg-logs/{names[0]}/*/nodeimg/addons.log"))
    assert len(list(example.glob(f"nodeimg-logs/{names[0]}/*/nodeimg/images.log"))) == 3
