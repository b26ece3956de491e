"""`apply`, with the node's real scripts against a real API server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from nodeimg.cluster.apply import Changes, apply_plan, give_inputs, start_addons
from nodeimg.cluster.apply_session import session
from nodeimg.support.errors import UsageError
from tests.support.stacks import config_map, inline, job, workload

IMAGE = "docker.io/library/app:dev"
POD = {"containers": [{"name": "app", "image": "app:dev"}]}
INPUTS = {"token": {"default": "none"}}


class Project:
    """Applies addons of objects in one namespace, and reads those back."""

    def __init__(self, node, plan, namespace):
        self.node, self._plan, self.namespace = node, plan, namespace

    def addon(self, name, *objects, **fields):
        return inline(name, *objects, namespace=self.namespace, wait=False, **fields)

    def files(self, *addons):
        return self._plan(*addons, inputs=INPUTS)

    def begin(self, files, **options):
        defaults = {"project": "p", "owns_baked": False, "only": (), "start": (), "inputs": {}}
        defaults |= {"stale_images": (), "send_images": lambda: None, "dry_run": False}
        with session(self.node.node) as link:
            return apply_plan(link, files, **defaults | options)

    def apply(self, *addons, state="ready", **options):
        changes = self.begin(self.files(*addons), **options)
        assert self.node.finish()["state"] == state, self.node.log()
        return changes

    def get(self, plural, name=""):
        api = {"deployments": "/apis/apps/v1", "jobs": "/apis/batch/v1"}.get(plural, "/api/v1")
        return self.node.server.http.get(
            f"{api}/namespaces/{self.namespace}/{plural}/{name}"
        ).json()

    def data(self):
        return {
            item["metadata"]["name"]: item.get("data") for item in self.get("configmaps")["items"]
        }

    def labels(self, kind, *names):
        return tuple(f"{kind} {self.namespace}/{name}" for name in names)


@pytest.fixture
def project(node, plan, namespace):
    return Project(node, plan, namespace)


def test_a_plain_node_follows_edits_removals_and_going_back(project, node):
    first = [project.addon("a", config_map("x", v="1"), config_map("w"), config_map("moved"))]
    second = [project.addon("a", config_map("x", v="2")), project.addon("b", config_map("moved"))]
    assert set(project.labels("ConfigMap", "x", "w")) < set(project.apply(*first).created)
    log = node.log()
    assert project.apply(*first) == Changes()
    expected = Changes((), project.labels("ConfigMap", "x"), project.labels("ConfigMap", "w"))
    assert project.apply(*second, dry_run=True) == expected
    assert node.log() == log

    assert project.apply(*second) == expected
    assert project.apply(*second) == Changes()
    assert node.run()["state"] == "ready"
    assert project.data() == {"x": {"v": "2"}, "moved": None}
    project.apply(*first)
    assert project.data() == {"x": {"v": "1"}, "w": None, "moved": None}
    assert node.wait()[0] == 0


def test_only_what_this_file_created_is_removed(project, node):
    resources = {"requests": {"storage": "1Mi"}}
    claim = {**config_map("claim"), "kind": "PersistentVolumeClaim"}
    claim["spec"] = claim.pop("data") | {"accessModes": ["ReadWriteOnce"], "resources": resources}
    node.run(project.files(project.addon("baked", config_map("baked"), config_map("shared"))))
    by_hand = config_map("by-hand")
    node.server.apply(by_hand | {"metadata": {"name": "by-hand", "namespace": project.namespace}})
    project.apply(project.addon("other", config_map("other")), project="q")
    project.apply(project.addon("own", config_map("own"), config_map("shared"), by_hand, claim))

    assert project.apply().removed == project.labels("ConfigMap", "own")
    assert set(project.data()) == {"baked", "shared", "by-hand", "other"}
    assert [addon["name"] for addon in node.status()["addons"]] == ["_removal", "baked", "other"]
    assert set(project.apply(owns_baked=True).removed) == set(
        project.labels("ConfigMap", "baked", "shared")
    )
    assert "deletionTimestamp" not in project.get("persistentvolumeclaims", "claim")["metadata"]


def test_an_unchanged_baked_plan_is_left_alone(project, node):
    addons = [
        project.addon("a", config_map("x")),
        project.addon("b", config_map("w"), start="manual"),
    ]
    node.run(project.files(*addons))
    log = node.log()
    assert (project.apply(*addons, owns_baked=True), node.log()) == (Changes(), log)
    assert project.apply(*addons, owns_baked=True, start=["b"]).created == project.labels(
        "ConfigMap", "w"
    )


def test_a_changed_image_restarts_once_even_if_the_first_try_is_killed(project):
    def killed():
        raise KeyboardInterrupt

    def state():
        web, seed = project.get("deployments", "web"), project.get("jobs", "seed")
        return web["metadata"]["generation"], seed["metadata"]["uid"]

    def addon(*objects):
        return project.addon("a", workload("Deployment", "web", POD), job("seed", POD), *objects)

    project.apply(addon())
    _, uid = state()
    with pytest.raises(KeyboardInterrupt):
        project.apply(addon(), stale_images=[IMAGE], send_images=killed)
    restarted = project.labels("Deployment", "web") + project.labels("Job", "seed")
    assert project.apply(addon()) == Changes(restarted=restarted)
    after = state()
    assert after[0] == 2 and after[1] != uid
    assert project.apply(addon()) == Changes()
    project.apply(addon(config_map("more")))
    assert state() == after


def test_a_changed_input_counts_as_a_change_and_replaces_a_job(project):
    container = {**POD["containers"][0], "args": ["${input.token}"]}
    objects = [
        config_map("x", v="${input.token}"),
        config_map("w"),
        job("seed", {"containers": [container]}),
    ]
    addon = project.addon("a", *objects)
    project.apply(addon)
    changed = project.labels("ConfigMap", "x") + project.labels("Job", "seed")
    for value in ('one "é"\n', "two", 'one "é"\n'):
        assert project.apply(addon, inputs={"token": value}) == Changes(changed=changed)
        assert project.data()["x"] == {"v": value}
        assert json.dumps(value) in json.dumps(project.get("jobs", "seed")["spec"])
    assert project.apply(addon, inputs={"token": value}) == project.apply(addon) == Changes()


def test_named_addons_go_alone_and_a_failure_is_tried_again(project, tmp_path):
    def addons(value):
        script = {"name": "s", "script": f"test -e {tmp_path}/fixed"}
        return [*(project.addon(name, config_map(name, v=value)) for name in "ab"), script]

    project.apply(*addons("1"), state="failed")
    (tmp_path / "fixed").touch()
    project.apply(*addons("1"))
    project.apply(*addons("2"), only=["b"])
    assert project.data() == {"a": {"v": "1"}, "b": {"v": "2"}}
    with pytest.raises(UsageError, match="no input named 'tokn'"):
        project.apply(*addons("2"), inputs={"tokn": "x"})


def test_two_at_once_do_not_mix(project):
    plans = [project.files(project.addon("a", config_map("x", v=v), config_map(v))) for v in "12"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(project.begin, plans))
    assert project.node.finish()["state"] == "ready"
    data = project.data()
    assert set(data) == {"x", data["x"]["v"]}


def test_inputs_that_come_late_still_count_and_addons_can_be_started(project, node, plan):
    addon = project.addon("app", config_map("x", v="${input.token}"))
    files = plan(
        addon, project.addon("more", config_map("w"), start="manual"), inputs={"token": {}}
    )
    assert node.run(files)["state"] == "failed"
    give_inputs(node.node, {"token": "late"})
    with pytest.raises(UsageError, match="no addon named 'mor'"):
        start_addons(node.node, ["mor"])
    start_addons(node.node, ["more"])
    assert node.wait("--timeout", "30")[0] == 0
    assert project.data() == {"x": {"v": "late"}, "w": None}


def test_a_deleted_object_is_applied_again_when_it_is_named(project):
    addon = project.addon("a", config_map("x"), config_map("w"))
    project.apply(addon)
    project.node.server.http.delete(f"/api/v1/namespaces/{project.namespace}/configmaps")
    missing = project.labels("ConfigMap", "x")
    assert project.apply(addon, missing=missing) == Changes(created=missing)
    assert set(project.data()) == {"x"}


def test_a_chart_goes_with_its_release_and_keeps_what_helm_would(project, tmp_path):
    kept = config_map("kept")
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: c, version: 1.0.0}")
    chart = {"name": "c", "namespace": project.namespace, "helm": {"chart": "./chart"}}
    for revision in (1, 2):
        objects = [kept, config_map("plain", v=str(revision))]
        (tmp_path / "chart/templates/all.yaml").write_text(yaml.safe_dump_all(objects))
        assert not project.apply(chart).removed
        assert len(project.get("secrets")["items"]) == revision
    project.apply()
    project.apply(project.addon("later", config_map("later")))
    assert (set(project.data()), project.get("secrets")["items"]) == ({"kept", "later"}, [])


def test_a_workload_from_kubectl_is_restarted_on_its_changed_image(project):
    web = workload("Deployment", "web", POD)
    project.apply(project.addon("a", config_map("x")))
    web["metadata"]["namespace"] = project.namespace
    assert not project.node.server.apply(web)
    project.apply(project.addon("a", config_map("x"), web), stale_images=[IMAGE])
    assert "restartedAt" in str(project.get("deployments", "web")["spec"]["template"])


@pytest.mark.parametrize(
    ("outcome", "words"),
    [("ready", "Deployment gone/web"), ("failed", "did not get ready at boot")],
)
def test_the_addons_of_a_format_1_image_still_count_for_the_verdict(project, node, outcome, words):
    path = "/apis/apps/v1/namespaces/gone/deployments?fieldSelector=metadata.name%3Dweb"
    watch = {
        "do": "watch",
        "kind": "Deployment",
        "path": path,
        "check": "Deployment",
        "names": ["web"],
    }
    old = {
        "format": 1,
        "addons": [{"name": "old", "phase": "addons", "timeout": 300}],
        "skippedImages": [],
        "tasks": [{"id": "old/watch", "addon": "old", "needs": [], "after": [], "steps": [watch]}],
    }
    node.bake({"plan.json": json.dumps(old).encode(), "bin/wait": b"#!/bin/sh\n"})
    node.path("/var/log/nodeimg").mkdir(parents=True)
    status = {"state": outcome, "addons": [{"name": "old", "state": outcome, "causes": []}]}
    node.path("/var/log/nodeimg/status.json").write_text(json.dumps(status))
    project.begin(project.files(project.addon("new", config_map("x"))))
    code, last = node.wait("--timeout", "30")
    assert (code, words in last["report"]) == (6, True), last
