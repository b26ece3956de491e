"""`up --from` and `apply` on three nodes of a plain node image. The tests run in order."""

import base64
import os

import pytest

from tests.support.deploying import ENV, LOWER_BYTES, NOTHING, SECRET, TOKEN, app_in, changes
from tests.support.kind import THREE_NODES, config_text
from tests.support.stacks import config_map, inline

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with app_in(tmp_path_factory.mktemp("app")) as app:
        (app.folder / "kind.yaml").write_text(config_text(THREE_NODES))
        app.settings = {"inputs": {"token": {}}}
        app.addons["login"] = inline("login", SECRET)
        app.addons["extra"] = inline("extra", config_map("extra"), start="manual")
        yield app


def test_up_applies_on_top_of_a_plain_image(app):
    up = ("up", "--from", os.environ["LAB_NODE_IMAGE_130"], "--input", "token")
    result = app.json(*up, env=ENV)
    assert (result["created"], result["built"]) == (True, None)
    assert result["bytesSent"] > 3 * LOWER_BYTES
    assert app.versions() == ["1"] * 3
    assert base64.b64decode(app.cluster.get("secret", "login")["data"]["token"]).decode() == TOKEN
    assert changes(app.json(*up, env=ENV)) == NOTHING


def test_each_node_gets_only_the_layers_that_it_lacks(app):
    app.build("2")
    result = app.json("apply")
    assert 0 < result["bytesSent"] < 100_000
    assert result["changes"]["restarted"] == ["DaemonSet default/app"]
    assert app.versions() == ["2"] * 3


def test_a_named_addon_is_applied_alone(app):
    app.addons["settings"] = inline("settings", config_map("settings", text="two"))
    assert changes(app.json("apply", "extra")) == {
        **NOTHING,
        "created": ["ConfigMap default/extra"],
    }
    assert changes(app.json("apply")) == {**NOTHING, "changed": ["ConfigMap default/settings"]}
    assert app.cluster.wait().returncode == 0


def test_a_script_may_be_a_file(app):
    app.assert_runs_a_script_file()


def test_learn_adds_what_a_node_had_to_pull(app):
    app.assert_learns_a_pull()
