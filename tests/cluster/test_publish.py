"""What `build --push` and `build -o` make, in real engines and in kind."""

import json
import os
from pathlib import Path

import pytest

from tests.lab.host import CACHE
from tests.support.cli import nodeimg, run
from tests.support.kind import cluster
from tests.support.publishing import Project, assert_valid, new_name, seed
from tests.support.registry import Registry

pytestmark = pytest.mark.cluster

LAB = Path(__file__).parents[1] / "lab/run"


@pytest.fixture(scope="module")
def registry():
    return seed(Registry(os.environ["LAB_REGISTRY"]))


def test_a_pushed_image_is_pulled_by_docker_and_boots(registry, tmp_path):
    app = {"name": "app", "image": os.environ["LAB_APP_IMAGE"], "command": ["sleep", "3600"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}}
    (tmp_path / "app.json").write_text(json.dumps({**pod, "spec": {"containers": [app]}}))
    (tmp_path / "addons.yaml").write_text("addons: [app.json]")
    name, no_engine = new_name(), {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    flags = ("--base", os.environ["LAB_NODE_IMAGE"], "-t", f"{registry.host}/{name}")
    pushed = nodeimg("build", "--push", *flags, cwd=tmp_path, env=no_engine).stdout.strip()
    assert_valid(registry, name)
    try:
        run("docker", "pull", pushed)
        with cluster(pushed) as booted:
            booted.wait()
            assert booted.get("pod", "app")["status"]["phase"] == "Running"
            reasons = [event["reason"] for event in booted.get("events")["items"]]
            assert "Pulling" not in reasons
    finally:
        run("docker", "rmi", pushed, check=False)


@pytest.mark.parametrize("engine", ["docker", "containerd", "podman"])
@pytest.mark.parametrize(
    ("platforms", "tags"),
    [("linux/amd64", 1), ("linux/amd64", 2), ("linux/amd64,linux/arm64", 1)],
    ids=["one tag", "two tags", "two platforms"],
)
def test_an_archive_loads(registry, tmp_path, engine, platforms, tags):
    if str(CACHE) in os.environ.get("DOCKER_HOST", ""):
        host = run(LAB, "--engine", engine, "printenv", "DOCKER_HOST").stdout.strip()
    else:
        pytest.skip("only the lab has several engines")
    env, program = {"DOCKER_HOST": host}, "podman" if engine == "podman" else "docker"
    project = Project(tmp_path, registry.host)
    names = [f"example.test/{new_name()}", f"myorg/{new_name()}"][:tags]
    flags = ("-o", "node.tar", "--platform", platforms, *(f"--tag={name}" for name in names))
    project.nodeimg("build", *flags)
    try:
        loaded = run(program, "load", "-i", tmp_path / "node.tar", env=env)
        assert "Error" not in loaded.stdout + loaded.stderr
        for name in names:
            run(program, "image", "inspect", name, env=env)
            record = json.loads(nodeimg("inspect", name, "--json", env=env).stdout)
            assert (record["source"], record["platform"]) == ("engine", "linux/amd64")
        container = run(program, "create", names[0], env=env).stdout.strip()
        run(program, "cp", f"{container}:/user/addons", tmp_path / "addons", env=env)
        run(program, "rm", container, env=env)
        assert len(list(tmp_path.glob("addons/images/*/fs/data/*"))) == 4
        assert (tmp_path / "addons/plan.json").is_file()
    finally:
        run(program, "rmi", *names, env=env, check=False)
