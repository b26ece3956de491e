"""The node's runner, against a real API server."""

import pytest

from tests.support.node import NAME
from tests.support.stacks import config_map, inline


def states(status):
    return {addon["name"]: addon["state"] for addon in status["addons"]}


@pytest.fixture
def data(server, namespace):
    def of(name):
        return (
            server.http.get(f"/api/v1/namespaces/{namespace}/configmaps/{name}").json().get("data")
        )

    return of


def test_addons_are_applied_in_order_with_the_clusters_values(node, plan, namespace, data):
    facts = config_map("facts", name="${cluster.name}", kept="$${cluster.loadBalancerRangeV6}")
    script = f"kubectl -n {namespace} get configmap facts"
    status = node.run(
        plan(inline("facts", facts, namespace=namespace), {"name": "next", "script": script})
    )
    assert (status["state"], states(status)) == ("ready", {"facts": "ready", "next": "ready"})
    assert data("facts") == {"name": "loop", "kept": "${cluster.loadBalancerRangeV6}"}
    conditions = node.server.http.get(f"/api/v1/nodes/{NAME}").json()["status"]["conditions"]
    assert (conditions[-1]["type"], conditions[-1]["status"]) == ("AddonsReady", "True")
    assert node.wait()[0] == 0


def test_steps_are_remembered_by_their_content(node, plan, namespace, data):
    def run(*objects):
        assert node.run(plan(inline("a", *objects, namespace=namespace)))["state"] == "ready"

    kept = config_map("kept", v="1")
    run(kept, config_map("edited", v="1"))
    node.server.http.delete(f"/api/v1/namespaces/{namespace}/configmaps/kept")
    run(config_map("ahead", v="1"), kept, config_map("edited", v="2"))
    assert [data("ahead"), data("kept"), data("edited")] == [{"v": "1"}, None, {"v": "2"}]
    run(kept, config_map("edited", v="1"))
    assert [data("kept"), data("edited")] == [None, {"v": "1"}]


def test_a_finished_addon_keeps_the_order_of_those_around_it(node, plan, tmp_path):
    def addons(word):
        scripts = [f"sleep 0.3; echo first {word}", "echo middle", f"echo last {word}"]
        return [
            {"name": f"a{n}", "script": f"{s} >> {tmp_path}/said"} for n, s in enumerate(scripts)
        ]

    node.run(plan(*addons(1)))
    assert set(states(node.run(plan(*addons(2)))).values()) == {"ready"}
    said = (tmp_path / "said").read_text().splitlines()
    assert said == ["first 1", "middle", "last 1", "first 2", "last 2"]


def test_a_failure_stops_only_what_waits_for_it(node, plan):
    status = node.run(
        plan(
            {"name": "bad", "script": "echo no luck; exit 3"},
            {"name": "next", "script": "true"},
            {"name": "apart", "script": "true", "needs": []},
        )
    )
    assert states(status) == {"bad": "failed", "next": "not-started", "apart": "ready"}
    assert "no luck" in status["addons"][0]["causes"][0]["message"]
