"""`nodeimg up` and `down`, through the life of a one-node cluster. The tests run in order."""

import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeimg.support.errors import ExitCode
from tests.support.cli import run
from tests.support.deploying import ENV, LOWER_BYTES, NOTHING, SECRET, TOKEN, app_in, changes
from tests.support.stacks import config_map, inline, job, pod_spec

pytestmark = pytest.mark.cluster

UP = ("up", "--input", "token")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with app_in(tmp_path_factory.mktemp("app")) as app:
        app.settings |= {"inputs": {"token": {}}, "vars": {"app": os.environ["LAB_APP_IMAGE"]}}
        app.addons["login"] = inline("login", SECRET)
        app.addons["extra"] = inline("extra", config_map("extra"), start="manual")
        yield app


def test_of_two_at_once_one_creates_the_cluster_and_both_wait(app):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: app.json(*UP, env=ENV), range(2)))
    assert sorted(result["created"] for result in results) == [False, True]
    assert [result["verdict"]["state"] for result in results] == ["ready"] * 2
    assert app.versions() == ["1"]
    assert app.cluster.kubectl("get", "configmap", "extra", check=False).returncode == 1


def test_an_input_arrives_whole_and_shows_nowhere_else(app, tmp_path):
    stored = app.cluster.get("secret", "login")["data"]["token"]
    assert base64.b64decode(stored).decode() == TOKEN
    run("kind", "export", "logs", "--name", app.cluster.name, tmp_path)
    places = (tmp_path, app.folder / "addons.lock", os.environ["NODEIMG_CACHE_DIR"])
    assert run("grep", "-rlF", "s3cr3t ", *places, check=False).stdout == ""
    assert app.cluster.exec("grep", "-rlF", "s3cr3t ", "/user/addons", check=False).stdout == ""


def test_with_no_change_nothing_is_written(app):
    def versions():
        found = app.cluster.get("configmap,secret,daemonset,pod")["items"]
        return [item["metadata"]["resourceVersion"] for item in found]

    before = versions()
    result = app.json(*UP, env=ENV)
    assert (result["created"], changes(result), result["imagesSent"]) == (False, NOTHING, [])
    assert versions() == before


def test_up_points_kubectl_back_at_the_cluster(app):
    app.cluster.kubectl("config", "unset", "current-context")
    app.run("up")
    assert app.cluster.kubectl("config", "current-context").stdout == f"kind-{app.cluster.name}\n"


def test_a_dry_run_lists_what_up_then_does(app):
    app.addons["settings"] = inline("settings", config_map("settings", text="two"))
    del app.addons["login"]
    listed = app.run("apply", "--dry-run", "--with", "extra").stdout
    assert [line.split() for line in listed.splitlines()] == [
        ["create", "ConfigMap", "default/extra"],
        ["change", "ConfigMap", "default/settings"],
        ["remove", "Secret", "default/login"],
    ]
    assert app.cluster.get("configmap", "settings")["data"] == {"text": "one"}
    assert app.run("up", "--with", "extra").stdout.startswith(listed)
    assert app.cluster.get("configmap", "settings")["data"] == {"text": "two"}
    assert app.cluster.get("configmap", "extra")
    assert app.cluster.get("secret")["items"] == []


def test_a_rebuilt_image_runs_at_once_and_only_its_new_layer_is_sent(app):
    sent = []
    for version in ("2", "3", "1"):
        app.build(version)
        result = app.json("up")
        assert changes(result) == {**NOTHING, "restarted": ["DaemonSet default/app"]}
        assert app.versions() == [version]
        sent.append(result["bytesSent"])
    # A preloaded image is one snapshot, so the first change brings the lower layers too.
    assert sent[0] > LOWER_BYTES > 100_000 > sent[1] > 0
    assert sent[2] < 100_000


def test_a_workload_that_somebody_deleted_comes_back(app):
    app.cluster.kubectl("delete", "daemonset", "app", "--cascade=foreground")
    assert changes(app.json("up")) == {**NOTHING, "created": ["DaemonSet default/app"]}
    assert app.versions() == ["1"]


@pytest.mark.parametrize(
    ("settings", "kind_config", "reason"),
    [
        ({"base": "kindest/node:v1.30.13"}, None, "it runs Kubernetes v1.34"),
        ({"base": "example.test/other:v1.34"}, None, "its base is"),
        ({"boot": "stock"}, None, "`boot: quick`"),
        ({"files": [{"from": "version", "to": "/etc/version"}]}, None, "`files`"),
        ({}, "nodes: [{role: control-plane}, {role: worker}]", "another kind config"),
    ],
)
def test_what_only_a_new_cluster_can_change_is_refused(
    app, monkeypatch, tmp_path, settings, kind_config, reason
):
    monkeypatch.setattr(app, "settings", app.settings | settings)
    (tmp_path / "kind.yaml").write_text(kind_config or "")
    result = app.run(
        "up", *(["--config", tmp_path / "kind.yaml"] if kind_config else []), check=False
    )
    assert result.returncode == ExitCode.INVALID
    assert reason in result.stderr
    assert f"nodeimg down --name {app.cluster.name}" in result.stderr
    assert app.cluster.nodes() == [app.cluster.control_plane]


@pytest.mark.parametrize(
    ("flags", "hint"), [(("--with", "extar"), "extra?"), (("--input", "tokn=a"), "token?")]
)
def test_a_mistyped_name_gets_a_suggestion(app, flags, hint):
    result = app.run("up", *flags, check=False)
    assert (result.returncode, hint in result.stderr) == (ExitCode.USAGE, True)


def test_a_failure_keeps_the_logs_and_the_cluster_and_can_be_mended(app):
    app.addons["seed"] = inline("seed", job("seed", pod_spec("echo no luck; exit 1")))
    failed = app.run("up", "--json", check=False)
    assert failed.returncode == ExitCode.ADDON_FAILED
    assert "no luck" in failed.stderr
    assert list((app.folder / json.loads(failed.stdout)["logs"]).glob("*/nodeimg/addons.log"))
    app.addons["seed"] = inline("seed", job("seed", pod_spec("true")))
    assert app.json("up")["verdict"]["state"] == "ready"
    assert app.cluster.get("job", "seed")["status"]["succeeded"] == 1


def test_a_script_may_be_a_file(app):
    app.assert_runs_a_script_file()


def test_learn_adds_what_a_node_had_to_pull(app):
    app.assert_learns_a_pull()


def test_down_deletes_it_and_may_be_repeated(app):
    assert [app.json("down")["deleted"] for _ in range(2)] == [True, False]
    assert app.cluster.name not in app.cluster.kubeconfig.read_text()
