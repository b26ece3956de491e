"""The Python API, as a program that imports nodeimg sees it."""

import dataclasses
import gc
import json
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nodeimg
from nodeimg.api.results import as_json
from tests.support import cli
from tests.support.images import image_of, index_of, seeded_index
from tests.support.registry import running_registry
from tests.support.sample_images import CONFIG_MAP, NODE_LAYER

MANUAL = (Path(__file__).parents[3] / "docs/python.md").read_text()
EXPORTS = [
    "Applied",
    "BuiltImage",
    "Cluster",
    "ExitCode",
    "Failure",
    "Learned",
    "LockUpdate",
    "NodeimgError",
    "Problem",
    "Progress",
    "Project",
    "Rendering",
    "Starter",
    "Trial",
    "Validation",
    "Verdict",
]


@pytest.fixture(scope="module")
def registry(tools, tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def addons(tmp_path, registry):
    platforms = [image_of([NODE_LAYER], arch=arch) for arch in ("amd64", "arm64")]
    config = {
        "base": registry.push("node:v1.33.4", index_of(platforms)),
        "vars": {"text": "one"},
        "addons": ["hello.yaml"],
        "images": {"extra": [registry.push("app:1", seeded_index(1))]},
    }
    (tmp_path / "hello.yaml").write_text(CONFIG_MAP % '"${vars.text}"')
    (tmp_path / "addons.yaml").write_text(json.dumps(config))
    return tmp_path / "addons.yaml"


def test_the_export_list():
    assert sorted(nodeimg.__all__) == EXPORTS
    assert [getattr(nodeimg, name).__name__ for name in EXPORTS] == EXPORTS
    assert not hasattr(nodeimg, "Settings")


def test_the_manual_names_every_export_and_method():
    methods = [name for one in (nodeimg.Project, nodeimg.Cluster) for name in vars(one)]
    named = set(re.findall(r"\w+", MANUAL))
    assert {*EXPORTS, *(name for name in methods if name[0] != "_")} <= named


def test_importing_loads_nothing_until_a_name_is_used():
    code = "import sys, nodeimg; print(*(name for name in sys.modules if 'nodeimg' in name))"
    assert cli.run(sys.executable, "-c", code).stdout.split() == ["nodeimg"]


def test_each_job_works_in_a_thread_in_silence_and_leaves_the_process_alone(
    addons, registry, capfd
):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), Path.cwd()

    def jobs(text):
        project = nodeimg.Project(addons, vars={"text": text})
        return [
            project.validate(),
            project.lock(),
            project.render(addons.parent / text),
            project.build(f"{registry.host}/built:{text}", push=True),
        ]

    gc.disable()
    try:
        before = state()
        with ThreadPoolExecutor(2) as pool:
            one, two = pool.map(jobs, ["a", "b"])
        assert state() == before
    finally:
        gc.enable()
    assert capfd.readouterr() == ("", "")
    assert one[0].valid
    assert one[2].dockerfile.is_file()
    assert one[3].digest == registry.digest("built:a") != two[3].digest
    for result in one:
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.problems = ()


def test_json_prints_the_result(addons):
    printed = cli.nodeimg("validate", "--json", "--addons", addons).stdout
    assert json.loads(printed) == as_json(nodeimg.Project(addons).validate())


def test_a_fault_is_a_result_for_validate_and_an_error_for_the_others(addons):
    (addons.parent / "hello.yaml").write_text(CONFIG_MAP.replace("\ndata", "\ndta") % "a")
    project = nodeimg.Project(addons)
    result = project.validate()
    assert (result.valid, [problem.at.line for problem in result.problems]) == (False, [4])
    with pytest.raises(nodeimg.NodeimgError, match="Did you mean data") as caught:
        project.lock()
    assert (caught.value.code, caught.value.problems) == (nodeimg.ExitCode.INVALID, result.problems)


def test_a_cluster_with_no_project_cannot_apply():
    with pytest.raises(nodeimg.NodeimgError, match=r"Project\(…\).cluster"):
        nodeimg.Cluster("any").apply()
