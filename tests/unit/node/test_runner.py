"""The node's runner, against a real API server."""

import json

import pytest

from nodeimg.support.node_paths import START
from tests.support.kind import eventually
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


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ("using localhost:6443\\nlogin refused", 1),
        ("The connection to the server kind:6443 was refused - did you specify the right host?", 4),
    ],
)
def test_a_script_is_not_run_without_end_and_keeps_its_output(node, plan, tmp_path, words, runs):
    script = f"echo >> {tmp_path}/runs; printf '{words}'; exit 1"
    (addon,) = node.run(plan({"name": "a", "script": script}))["addons"]
    assert (addon["state"], len((tmp_path / "runs").read_text())) == ("failed", runs)
    assert "refused" in addon["causes"][0]["message"]


def test_a_script_that_runs_out_of_time_keeps_its_output(node, plan):
    (addon,) = node.run(plan({"name": "a", "script": "echo so far; sleep 30", "timeout": "2s"}))[
        "addons"
    ]
    assert addon["state"] == "timeout"
    assert "so far" in addon["causes"][0]["message"] and "so far" in node.log()


def test_ranges_become_one_item_for_each_family(node):
    node.bake({})
    script = """
        source "$NODEIMG_ROOT/user/addons/lib/common.sh"; load_libraries
        fact[loadBalancerRanges]=1-2,::3-::4
        fill_with ''
    """
    ranges = "${cluster.loadBalancerRanges}"
    for indent in (None, 2):
        text = json.dumps({"list": [ranges], "text": ranges}, indent=indent)
        filled = json.loads(node.exec("bash", "-c", script, input=text).stdout)
        assert filled == {"list": ["1-2", "::3-::4"], "text": "1-2,::3-::4"}


def test_a_manual_addon_starts_when_asked_with_what_it_needs(node, plan, tmp_path):
    def addon(name, **fields):
        return {"name": name, "script": f"echo {name} >> {tmp_path}/ran", **fields}

    addons = [addon(name, start="manual") for name in ("db", "unused")]
    addons += [addon("app", start="manual", needs=["db"]), addon("always")]
    assert states(node.run(plan(*addons))) == {"always": "ready"}
    refusal = node.exec(START, "ap", check=False)
    assert (refusal.returncode, "db unused app" in refusal.stderr) == (2, True)
    node.exec(START, "app", "--timeout", "30")
    assert list(states(node.run())) == ["db", "app", "always"]
    assert (tmp_path / "ran").read_text().split() == ["always", "db", "app"]


def test_an_addon_of_an_early_phase_starts_while_others_wait_for_it(node, plan, tmp_path):
    waiter = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    early = {"name": "early", "phase": "pre-network", "start": "manual"}
    node.bake(
        plan({"name": "waiter", "script": waiter}, {**early, "script": f"touch {tmp_path}/go"})
    )
    node.start()
    eventually((tmp_path / "began").exists)
    node.exec(START, "early", "--timeout", "30")


def test_starting_an_addon_interrupts_no_script(node, plan, tmp_path):
    slow = f"echo slow >> {tmp_path}/ran; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    later = {"name": "later", "start": "manual", "script": f"echo later >> {tmp_path}/ran"}
    node.bake(plan({"name": "slow", "script": slow}, later))
    node.start()
    eventually((tmp_path / "ran").exists)
    node.exec(START, "--no-wait", "later")
    (tmp_path / "go").touch()
    assert node.wait("--timeout", "30")[0] == 0
    assert (tmp_path / "ran").read_text().split() == ["slow", "later"]
