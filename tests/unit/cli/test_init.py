import json
import re

import jsonschema
import pytest
import yaml

from tests.support.cli import nodeimg


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_starter_validates_and_its_schema_line_points_at_a_file(tmp_path):
    result = json.loads(nodeimg("init", "--json").stdout)
    assert result["written"] == ["addons.yaml", "addons.schema.json"]
    text = (tmp_path / "addons.yaml").read_text()
    schema = tmp_path / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))
    assert nodeimg("init", "--schema").stdout == schema.read_text()
    assert json.loads(nodeimg("validate", "--json").stdout)["objects"] == 1

    uncommented = yaml.safe_load(
        re.sub(r"(?m)^( *)# (?=[- ]|kubernetes:|images:|inputs:)", r"\1", text)
    )
    assert (set(uncommented), len(uncommented["addons"])) == (
        {"kubernetes", "addons", "images", "inputs"},
        5,
    )
    jsonschema.validate(uncommented, json.loads(schema.read_text()))


@pytest.mark.parametrize(
    ("existing", "argv"),
    [
        ("addons.yaml", []),
        ("addons.yaml", ["calico", "--kind-config"]),
        ("kind.yaml", ["--kind-config"]),
    ],
)
def test_nothing_is_overwritten_or_half_written(tmp_path, existing, argv):
    (tmp_path / existing).write_text("mine")
    result = nodeimg("init", *argv, check=False)
    assert result.returncode == 1
    assert f"{existing} already exists" in result.stderr
    assert contents(tmp_path) == {existing: b"mine"}


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["metalb"], "Did you mean metallb?"),
        (["metallb@1\n- x"], "has no version"),
        (["calico", "flannel"], "both provide the pod network"),
    ],
)
def test_bad_names_write_nothing(tmp_path, argv, message):
    assert message in nodeimg("init", *argv, check=False).stderr
    assert contents(tmp_path) == {}


def test_the_kind_config_follows_the_named_addons(tmp_path):
    result = nodeimg("init", "calico", "contour", "--kind-config", "--addons", "my ci/addons.yaml")
    assert "nodeimg up --addons 'my ci/addons.yaml'" in result.stdout
    config = yaml.safe_load((tmp_path / "my ci" / "kind.yaml").read_text())
    assert config["networking"] == {"disableDefaultCNI": True}
    assert config["nodes"][0]["extraPortMappings"] == [
        {"containerPort": port, "hostPort": port, "listenAddress": "127.0.0.1"}
        for port in (80, 443)
    ]


@pytest.mark.parametrize(
    ("addons", "networking"),
    [
        ("[metallb]", None),
        ("[{name: mine, phase: network, script: 'true'}]", {"disableDefaultCNI": True}),
    ],
)
def test_the_kind_config_follows_the_file_that_is_there(tmp_path, addons, networking):
    (tmp_path / "addons.yaml").write_text(f"addons: {addons}")
    assert json.loads(nodeimg("init", "--kind-config", "--json").stdout)["written"] == ["kind.yaml"]
    config = yaml.safe_load((tmp_path / "kind.yaml").read_text())
    assert config.get("networking") == networking
    assert config["nodes"] == [{"role": "control-plane"}]


def test_the_next_step_is_up_which_derives_the_kind_config():
    assert json.loads(nodeimg("init", "flannel", "--json").stdout)["next"] == ["nodeimg up"]
