import json
import random
import tracemalloc
from graphlib import TopologicalSorter
from itertools import chain

import pytest
import yaml

from nodeimg.config.model import PHASES, AddonSpec, Base, Config
from nodeimg.kube.model import KubeObject, Resource
from nodeimg.plan.build import check_plan, plan_addons, plan_index
from nodeimg.plan.model import Addon
from nodeimg.plan.order import check_needs, order_addons
from nodeimg.plan.requests import encode
from nodeimg.support.errors import Location
from nodeimg.validate.built_in import built_in

AT = Location("addons.yaml", 1)
CONFIG = Config(Base("node", "1.34", "a test"))
API = built_in("1.34")


def obj(api_version, kind, name, namespace="", **rest):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    body = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}
    return KubeObject(body, AT, Resource(f"{kind.lower()}s", bool(namespace)))


def deployment(name, namespace="a", **pod):
    return obj("apps/v1", "Deployment", name, namespace, spec={"template": {"spec": pod}})


def addon(name, *objects, **fields):
    return Addon(AddonSpec(name, AT, **fields), objects)


class Plan:
    def __init__(self, *addons):
        assert check_plan(addons, CONFIG, API) == []
        planned = list(plan_addons(addons, CONFIG, [addon.spec.name for addon in addons]))
        self.files = {"plan.json": plan_index([entry for entry, _ in planned], CONFIG)}
        for _, files in planned:
            self.files |= files
        index = json.loads(self.files["plan.json"])
        own = [json.loads(self.files[f"tasks/{a['name']}.json"])["tasks"] for a in index["addons"]]
        tasks = chain(index["cluster"], index["gates"], *own)
        self.tasks = {task["id"]: {"steps": [], **task} for task in tasks}
        graph = {name: task["needs"] + task["after"] for name, task in self.tasks.items()}
        self.before = {}
        for name in TopologicalSorter(graph).static_order():
            self.before[name] = set(graph[name]).union(*(self.before[n] for n in graph[name]))

    def requests(self, task):
        return [r for step in self.tasks[task]["steps"] for r in step.get("calls", ())]

    def applied(self, task):
        sent = [r for r in self.requests(task) if "apply-patch" in r["content_type"]]
        return [r["object"] for r in sent if "nodeimg" not in r["object"]]

    def waits(self, later, earlier):
        return f"{earlier}/usable" in self.before[f"{later}/install"]


@pytest.mark.parametrize("seed", range(60))
def test_any_sound_list_gives_a_plan_that_keeps_needs_phases_and_list_order(seed):
    rng = random.Random(seed)
    ranked = sorted((rng.randrange(3), f"a{n}") for n in range(rng.randint(1, 12)))
    addons = []
    for position, (phase, name) in enumerate(ranked):
        earlier = [name for _, name in ranked[:position]]
        needs = tuple(rng.sample(earlier, min(position, rng.randrange(3))))
        addons.append(addon(name, phase=PHASES[phase], needs=rng.choice([None, needs])))
    rng.shuffle(addons)
    plan = Plan(*addons)

    specs = [entry.spec for entry in addons]
    for position, spec in enumerate(specs):
        assert all(plan.waits(spec.name, need) for need in spec.needs or ())
        for index, other in enumerate(specs):
            if PHASES.index(other.phase) < PHASES.index(spec.phase):
                assert plan.waits(spec.name, other.name)
            elif other.phase == spec.phase:
                assert f"{other.name}/define" in plan.before[f"{spec.name}/install"]
                if spec.needs is None and index < position:
                    assert plan.waits(spec.name, other.name) != plan.waits(other.name, spec.name)
                if spec.needs == ():
                    assert not plan.waits(spec.name, other.name)


@pytest.mark.parametrize(
    ("addons", "words"),
    [
        ([addon("web", needs=("dbs",)), addon("db")], "Did you mean db?"),
        ([addon("a", needs=("b",)), addon("b", needs=("a",))], "a -> b -> a"),
        ([addon("a", needs=("a",))], "cycle"),
        ([addon("a", needs=("m",)), addon("m", start="manual")], "m has `start: manual`"),
        (
            [
                addon("m", obj("v1", "Namespace", "x"), start="manual"),
                addon("a", obj("v1", "ConfigMap", "c", "x")),
            ],
            "its namespace x comes only with the manual addon m",
        ),
        ([addon("a", phase="network", needs=("dns",))], "dns needs the pod network"),
        ([addon("a", phase="network", needs=("b",)), addon("b")], "later phase"),
        ([addon("a", deployment("d"), phase="pre-network")], "need the pod network"),
        (
            [
                addon("a", obj("v1", "ConfigMap", "c", "x"), phase="network"),
                addon("b", obj("v1", "Namespace", "x")),
            ],
            "its namespace x comes with b",
        ),
    ],
)
def test_what_would_hang_is_an_error(addons, words):
    blamed = check_plan(addons, CONFIG, API)
    (problem,) = [*check_needs([addon.spec for addon in addons]), *(found for _, found in blamed)]
    assert words in f"{problem} {problem.remedy}"


def test_only_a_few_addons_send_their_definitions_at_once():
    plan = Plan(*(addon(f"a{n}", obj("v1", "Namespace", f"n{n}"), needs=()) for n in range(12)))
    first = [n for n in range(12) if not any("/define" in t for t in plan.before[f"a{n}/define"])]
    assert first == [0, 1, 2, 3]
    assert {"a3/define", "a7/define"} < plan.before["a11/define"]


def test_an_addon_goes_from_definitions_to_custom_resources():
    crd = obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.x.io")
    objects = [obj("x.io/v1", "Thing", "t", "a"), deployment("d"), obj("v1", "Secret", "s", "a")]
    plan = Plan(addon("a", *objects, crd, obj("v1", "Namespace", "a")))
    assert plan.applied("a/define") == ["CustomResourceDefinition things.x.io", "Namespace a"]
    assert plan.applied("a/install") == ["Secret a/s", "Deployment a/d", "Thing a/t"]


def test_no_addon_waits_for_the_pod_network_workloads_of_the_network_phase():
    plan = Plan(
        addon("relay", deployment("relay"), deployment("agent", hostNetwork=True), phase="network"),
        addon("cni", phase="network"),
    )
    steps = [step for task in plan.before["cni/install"] for step in plan.tasks[task]["steps"]]
    assert [step["names"] for step in steps if step.get("kind") == "Deployment"] == [["agent"]]


def test_names_stay_text_in_paths():
    plan = Plan(addon("a", obj("rbac.authorization.k8s.io/v1", "ClusterRole", 'a b?"\n#:é')))
    (request,) = plan.requests("a/install")
    assert "/clusterroles/a%20b%3F%22%0A%23%3A%C3%A9?" in request["path"]
    assert request["file"] == "manifests/a/clusterrole-a-b.json"


@pytest.mark.parametrize("seed", range(20))
def test_a_body_means_the_same_as_json_and_as_yaml(seed):
    rng = random.Random(seed)
    codes = [*range(0x120), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF, 0x1F600]
    body = {"text": "".join(chr(rng.choice(codes)) for _ in range(200))}
    assert json.loads(encode(body)) == yaml.load(encode(body), yaml.CSafeLoader) == body


def test_only_definitions_go_ahead_of_kinds_last_step():
    plan = Plan(addon("a", obj("v1", "Namespace", "a"), deployment("d")))
    assert "kind" not in plan.before["a/define"] and "kind" in plan.before["a/install"]
    plan = Plan(addon("a", obj("v1", "Namespace", "local-path-storage")))
    assert "kind" in plan.before["a/define"]


def test_no_addon_waits_for_a_manual_one_that_it_does_not_need():
    plan = Plan(addon("a"), addon("m", start="manual"), addon("b"))
    assert plan.waits("m", "a") and plan.waits("b", "a") and not plan.waits("b", "m")


def test_a_long_list_is_ordered_in_little_memory():
    specs = [AddonSpec(f"a{number}", AT) for number in range(5000)]
    tracemalloc.start()
    try:
        order = order_addons(specs)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    assert (order.follows["a4999"], len(order.ancestors["a4999"])) == (("a4998",), 4999)
