"""`wait` and `ignore` entries, and objects that never get ready, at build time and in the node."""

import json

import pytest

from nodeimg.plan.checks import unwatched
from tests.support.cli import nodeimg
from tests.support.controllers import Controllers, conditions
from tests.support.custom_resources import crd, custom
from tests.support.stacks import inline, workload

POD = {"containers": [{"name": "app", "image": "app"}]}
WEB = workload("Deployment", "web", POD)
PAUSED = {**WEB, "spec": {**WEB["spec"], "paused": True}}
WIDGET = crd("example.com", "Widget", printed=True, shortNames=["wg"])


@pytest.fixture
def validate(tmp_path):
    def addons(*listed):
        path = tmp_path / "addons.yaml"
        path.write_text(json.dumps({"kubernetes": "1.34", "images": False, "addons": listed}))
        return nodeimg("validate", "--addons", path, check=False)

    return addons


def waits(*resources, **fields):
    return [{"resource": resource, "condition": "Ready", **fields} for resource in resources]


def test_any_name_that_kubectl_takes_is_accepted(validate):
    names = (
        "deploy/web Deployment/web deployments.apps/web deployment.v1.apps/web po nodes crd wg/a "
        "widgets.example.com things.operator.example.com deployment/made-by-an-operator"
    )
    result = validate(inline("a", WEB, WIDGET, wait=waits(*names.split())))
    assert (result.returncode, "wait:" in result.stderr) == (0, False)


def test_slips_are_errors_where_all_kinds_are_known(validate):
    entries = waits("deploymnet/web", "widgts.example.com", "deployment/wbe")
    entries += waits("deploy/web", namespace="other") + waits("pods", selector="a=(")
    result = validate(inline("a", WEB, WIDGET, wait=entries))
    assert result.returncode == 1
    for words in (
        "mean deployment?",
        "mean widgets?",
        "mean web?",
        "namespace: default",
        "selector",
    ):
        assert words in result.stderr


def test_slips_are_warnings_where_a_script_could_make_anything(validate):
    entries = [*waits("deploymnet/web", "deployment/wbe"), {"ignore": "deployment/wbe"}]
    result = validate(inline("a", WEB, wait=entries), {"name": "b", "script": "true"})
    assert result.returncode == 0
    for words in ("mean deployment?", "mean web?", "mean deployment/web?"):
        assert words in result.stderr


def test_a_paused_deployment_is_refused_unless_nothing_waits_for_it(validate):
    result = validate(inline("a", PAUSED))
    assert (result.returncode, "it is paused" in result.stderr) == (1, True)
    assert validate(inline("a", PAUSED, wait=[{"ignore": "deploy/web"}])).returncode == 0


@pytest.mark.parametrize(
    ("entry", "ignored"),
    [
        ({"ignore": "wg/a"}, ["a"]),
        ({"ignore": "widgets.example.com"}, ["a", "b"]),
        ({"ignore": "Widget", "selector": "lazy"}, ["b"]),
        ({"ignore": "widget", "namespace": "other"}, []),
    ],
)
def test_ignore_names_objects_as_kubectl_does(plan, entry, ignored):
    widgets = [
        custom("example.com", "Widget", "a"),
        custom("example.com", "Widget", "b", labels={"lazy": ""}),
    ]
    found = unwatched(plan(inline("a", WIDGET, *widgets, wait=[entry])))
    assert [entry[1] for entry in found] == [f"Widget default/{name}" for name in ignored]


def test_an_ignored_object_holds_nothing_up(node, plan, namespace):
    node.run(plan(inline("a", WEB, namespace=namespace, wait=[{"ignore": "deploy/web"}])))
    code, status = node.wait()
    assert (code, status["unwatched"][0]["object"]) == (0, f"Deployment {namespace}/web")


def test_a_crd_whose_names_are_refused_fails_at_once(node, plan):
    rivals = (crd("rivals.example.com", kind, shortNames=["same"]) for kind in ("One", "Two"))
    assert node.run(plan(inline("a", *rivals, timeout="1h")))["state"] == "failed"
    assert "its names are refused: ShortNamesConflict" in node.wait()[1]["report"]


def test_a_stalled_resource_fails_at_once(node, plan, namespace):
    objects = (
        crd("stalls.example.com", "Thing", printed=True),
        custom("stalls.example.com", "Thing", "a"),
    )
    node.bake(plan(inline("a", *objects, namespace=namespace, timeout="1h")))
    node.start()
    world = Controllers(node, namespace)
    world.set_status(
        world.path("things", "a", "/apis/stalls.example.com/v1"), **conditions(Stalled=True)
    )
    code, status = node.wait("--timeout", "1m")
    assert (code, "is stalled" in status["report"]) == (6, True)
