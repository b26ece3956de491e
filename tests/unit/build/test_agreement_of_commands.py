"""What all commands have in common: their inputs, their JSON, and care for the user's files."""

import json

import pytest

from nodeimg.cli.main import COMMANDS, run
from tests.support.images import image_of, index_of
from tests.support.sample_images import NODE_LAYER


def test_all_four_take_the_version_from_the_tag(project, registry, tmp_path):
    (tmp_path / "addons.yaml").write_text("addons: [hello.yaml]")
    tag = ("-t", "myorg/node:v1.30")
    assert project.json("validate", *tag)["kubernetes"].startswith("1.30.")
    for command in (["lock"], ["render", "-o", "out"], ["build", "-o", "a.tar"]):
        assert "kindest/node:v1.30." in project.fail(*command, *tag, "--locked", "--offline")


def test_lock_with_the_options_of_a_build_makes_that_build_pass_locked(project, registry):
    platforms = [image_of([NODE_LAYER], arch=arch) for arch in ("amd64", "arm64")]
    options = ("-t", "node:v1.33", "--base", registry.push("other:v1.33.4", index_of(platforms)))
    assert "with the same options" in project.fail("build", "-o", "a.tar", "--locked", *options)
    project.run("lock", *options)
    project.run("build", "-o", "a.tar", "--locked", *options)


FAILING = {
    "init": "init nosuch",
    "up": "up",
    "apply": "apply",
    "wait": "wait",
    "down": "down --name Upper",
    "test": "test --from a --base b",
    "learn": "learn",
    "catalog": "catalog nosuch",
    "validate": "validate",
    "lock": "lock",
    "build": "build -t a",
    "render": "render -o out",
    "inspect": "inspect UPPER",
    "cache": "cache prune --max-size much",
}


def test_every_command_has_a_failing_case():
    assert FAILING.keys() == COMMANDS.keys() - {"completion"}


@pytest.mark.parametrize("line", [*FAILING.values(), "build --no-such-option"])
def test_json_is_one_document_on_failure_too(tmp_path, monkeypatch, capsys, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run([*line.split(), "--json"]) != 0
    printed = capsys.readouterr()
    (problem,) = json.loads(printed.out)["problems"]
    assert problem["severity"] == "error"
    assert problem["message"] in printed.err


@pytest.mark.parametrize("name", ["addons.yaml", "addons.lock", "hello.yaml", "link", "in.tar"])
def test_an_archive_never_replaces_an_input(project, name):
    (project.path / "link").symlink_to("hello.yaml")
    (project.path / "in.tar").write_text("baked into the node")
    project.configure(files=[{"from": "in.tar", "to": "/srv/in.tar"}])
    project.run("lock")
    before = (project.path / name).read_bytes()
    assert "-o would overwrite" in project.fail("build", "-t", "a", "-o", name)
    assert (project.path / name).read_bytes() == before


def test_an_archive_replaces_an_earlier_one(project):
    first = project.json("build", "-t", "a", "-o", "image")["digest"]
    project.edit("two")
    assert project.json("build", "-t", "a", "-o", "image")["digest"] != first


def test_after_a_push_the_next_step_names_the_digest(project, registry):
    result = project.run("build", "--push", "-t", f"{registry.host}/next:1")
    assert f"kind create cluster --image {registry.host}/next@{registry.digest('next:1')}" in (
        result.stderr
    )


def test_the_summary_says_what_a_base_needs(project, registry):
    platforms = [image_of([NODE_LAYER], arch=arch) for arch in ("amd64", "arm64")]
    base = registry.push("new:v1.37.0", index_of(platforms))
    result = project.run("render", "-o", "out", "--base", base)
    assert "kind 0.32 or later and cgroup v2" in result.stderr


def test_a_value_given_as_an_inputs_name_is_not_repeated(project):
    assert "hunter2" not in project.fail("up", "--input", "hunter2")
