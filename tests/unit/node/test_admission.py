"""What waits for which webhook, CRD and hook."""

import json
import random
from graphlib import TopologicalSorter

import pytest

from tests.support.charts import chart, hook
from tests.support.validation import checked_project, crd, obj, pod

OPEN = {"x-kubernetes-preserve-unknown-fields": True}
CRDS = [crd(OPEN, kind) for kind in ("Cert", "Issuer", "Widget")]


@pytest.fixture
def files_of(tmp_path):
    def files_of(files, *addons):
        checked = checked_project(tmp_path, files, list(addons))
        assert checked.errors == []
        return checked.bundle.files

    return files_of


@pytest.fixture
def manifest_plan(files_of):
    def plan(*objects):
        addon = {"name": "app", "namespace": "home", "manifests": ["app.yaml"]}
        return Plan(files_of({"app.yaml": [*CRDS, *objects]}, addon))

    return plan


@pytest.fixture
def chart_plan(files_of, tools):
    def plan(*objects):
        addon = {"name": "app", "namespace": "home", "helm": {"chart": "./app"}}
        return Plan(files_of(chart("app", *objects, crds=CRDS), addon))

    return plan


class Plan:
    def __init__(self, files):
        self.files = files
        self.tasks = {task["id"]: task for task in json.loads(files["tasks/app.json"])["tasks"]}
        self.earlier = {}
        graph = {name: task["needs"] for name, task in self.tasks.items()}
        for name in TopologicalSorter(graph).static_order():
            needs = [need for need in graph.get(name, ()) if need in graph]
            self.earlier[name] = set(needs).union(*(self.earlier[need] for need in needs))

    def calls(self, task):
        return [call for step in self.tasks[task]["steps"] for call in step.get("calls", ())]

    def applied(self, task):
        sent = (call for call in self.calls(task) if "apply-patch" in call["content_type"])
        return {call["object"].replace("home/", ""): call for call in sent}

    def task_of(self, name):
        (task,) = (task for task in self.tasks if name in self.applied(task))
        return task

    def awaited(self, name):
        """The webhooks that must answer before the object is applied."""
        steps = (s for task in self.earlier[self.task_of(name)] for s in self.tasks[task]["steps"])
        return {step["name"].partition(".")[0] for step in steps if step["do"] == "webhook"}

    def first_rules(self, name):
        label = f"ValidatingWebhookConfiguration {name}"
        file = self.applied(self.task_of(label))[label]["file"]
        return json.loads(self.files[file])["webhooks"][0]["rules"]


def webhook(name, *resources, group="example.com", operation="CREATE", **fields):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "operations": [operation]}
    entry = {
        "name": f"{name}.example.com",
        "clientConfig": {"service": {"namespace": "home", "name": name}},
        "rules": [{**rule, "resources": list(resources)}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        **fields,
    }
    kind = "ValidatingWebhookConfiguration"
    return obj(kind, name, "admissionregistration.k8s.io/v1", webhooks=[entry])


def backend(name, secret=None):
    volumes = [{"name": "tls", "secret": {"secretName": secret}}] if secret else []
    running = pod(name=name, volumes=volumes)
    running["metadata"]["labels"] = {"app": name}
    return running, obj("Service", name, spec={"selector": {"app": name}, "ports": [{"port": 443}]})


def custom(kind, name, **spec):
    return obj(kind, name, "example.com/v1", spec=spec)


def job(name):
    template = {"spec": pod(restartPolicy="Never")["spec"]}
    return obj("Job", name, "batch/v1", spec={"template": template})


def test_an_issuer_and_an_operator_that_needs_its_certificate_both_come_up(manifest_plan):
    made = manifest_plan(
        *(*backend("issuer"), webhook("issuer", "certs")),
        *(*backend("operator", "tls"), webhook("operator", "widgets")),
        *(custom("Cert", "c", secretName="tls"), custom("Widget", "w"), custom("Issuer", "i")),
    )
    awaited = {name: made.awaited(name) for name in ("Cert c", "Widget w", "Issuer i")}
    assert awaited == {"Cert c": {"issuer"}, "Widget w": {"operator"}, "Issuer i": set()}


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
def test_what_makes_a_webhooks_certificate_goes_ahead_of_it(manifest_plan, policy):
    made = manifest_plan(
        *(*backend("own", "tls"), webhook("own", "*", failurePolicy=policy)),
        custom("Cert", "serving", secretName="tls", issuerRef={"name": "ca"}),
        custom("Issuer", "ca", ca={"secretName": "root"}),
        custom("Cert", "authority", secretName="root"),
        custom("Cert", "other", secretName="other"),
    )
    ahead = ("Cert serving", "Issuer ca", "Cert authority")
    assert [made.awaited(name) for name in (*ahead, "Cert other")] == [set()] * 3 + [{"own"}]
    assert bool(made.first_rules("own")) == (policy == "Ignore")


def test_two_webhooks_that_each_match_the_others_certificate_do_not_wait_in_a_ring(manifest_plan):
    made = manifest_plan(
        *(
            *backend("a", "a-tls"),
            webhook("a", "certs"),
            *backend("b", "b-tls"),
            webhook("b", "certs"),
        ),
        *(custom("Cert", name, secretName=f"{name}-tls") for name in "ab"),
    )
    assert not ("b" in made.awaited("Cert a") and "a" in made.awaited("Cert b"))


def test_an_object_listed_before_a_webhook_is_created_before_it_acts_as_with_kubectl(manifest_plan):
    made = manifest_plan(
        *backend("own"), custom("Widget", "a"), webhook("own", "*"), custom("Widget", "b")
    )
    assert (made.awaited("Widget a"), made.awaited("Widget b")) == (set(), {"own"})
    assert made.first_rules("own") == []


@pytest.mark.parametrize(
    "narrowed",
    [
        {"operation": "UPDATE"},
        {"objectSelector": {"matchLabels": {"checked": "yes"}}},
        {"namespaceSelector": {"matchExpressions": [{"key": "checked", "operator": "Exists"}]}},
    ],
)
def test_a_webhook_that_would_not_see_an_object_does_not_hold_it(manifest_plan, narrowed):
    made = manifest_plan(
        *backend("own"), webhook("own", "widgets", **narrowed), custom("Widget", "w")
    )
    assert made.awaited("Widget w") == set()


def test_a_broad_webhook_holds_nothing_that_lies_beside_its_pods(manifest_plan):
    elsewhere = {"metadata": {"namespace": "default"}}
    role = obj("Role", "r", "rbac.authorization.k8s.io/v1", **elsewhere)
    beside = (*backend("own", "tls"), obj("Secret", "tls"), custom("Cert", "c"))
    subjects = (obj(), {**pod(), "metadata": {"name": "a", "namespace": "default"}})
    made = manifest_plan(webhook("own", "*", group="*"), *beside, role, *subjects)
    ahead = ("Pod own", "Service own", "Secret tls", "Cert c", "Role default/r")
    assert [made.awaited(name) for name in ahead] == [set()] * 5
    assert [made.awaited(name) for name in ("ConfigMap a", "Pod default/a")] == [{"own"}] * 2
    assert made.first_rules("own") == []


@pytest.mark.parametrize("later", [0, 1], ids=["its pods", "its Service"])
def test_a_webhook_that_a_later_addon_runs_is_awaited_there(files_of, later):
    running, service = backend("own")[later], backend("own")[1:][later:]
    files = {"base.yaml": [*CRDS, *service, webhook("own", "*"), custom("Widget", "w")]}
    addons = [{"name": n, "namespace": "home", "manifests": [f"{n}.yaml"]} for n in ("base", "app")]
    made = files_of({**files, "app.yaml": running}, *addons)
    steps = {name: made[f"tasks/{name}.json"].decode() for name in ("base", "app")}
    assert ['"do": "activate"' in text for text in steps.values()] == [False, True]


@pytest.mark.parametrize("matched", ["widgets", "certs"])
def test_a_post_install_hook_comes_after_all_objects_and_before_its_webhook(chart_plan, matched):
    made = chart_plan(
        *(*backend("own"), webhook("own", matched), custom("Widget", "w")),
        obj("Gadget", "g", "elsewhere.example.com/v1"),
        hook(job("inject-ca"), "post-install"),
    )
    assert made.task_of("Widget w") in made.earlier["app/hooks"]
    assert any(name.startswith("app/apply Gadget") for name in made.earlier["app/hooks"])
    assert made.awaited("Job inject-ca") == set()


def test_a_webhook_that_a_post_install_hook_registers_holds_nothing(chart_plan):
    made = chart_plan(
        *backend("own"), hook(webhook("own", "*"), "post-install"), custom("Widget", "w")
    )
    assert made.awaited("Widget w") == set()
    assert any("app/hooks" in made.earlier[name] for name in made.tasks if "admit" in name)


def test_hooks_go_by_weight_then_name_then_kind(chart_plan):
    hooks = [
        hook(body, "pre-install", weight)
        for weight, body in [
            (-1, job("z")),
            (0, job("a")),
            (0, obj("ServiceAccount", "b")),
            (0, job("b")),
            (0, obj(name="c")),
            (10, job("a2")),
        ]
    ]
    made = chart_plan(*random.Random(0).sample(hooks, len(hooks)))
    assert list(made.applied("app/install")) == [
        *("Job z", "Job a", "ServiceAccount b", "Job b", "ConfigMap c", "Job a2")
    ]


def awaiting_a_certificate(kind):
    definition = crd(OPEN, kind)
    config = {"caBundle": "Cg==", "service": {"name": "convert", "namespace": "default"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": config}
    definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return definition


def test_a_crd_that_awaits_its_ca_delays_only_its_own_resources(node, server, files_of):
    inject = """
        kubectl get configmap/bystander configmap/sibling || { sleep 0.2; exec bash -e "$0"; }
        ca=$(kubectl config view --raw -o 'jsonpath={..certificate-authority-data}')
        kubectl patch crd lates.example.com --type=merge \\
          -p "spec: {conversion: {webhook: {clientConfig: {caBundle: $ca}}}}"
    """
    files = {
        "crd.yaml": [awaiting_a_certificate("Late"), obj(name="sibling")],
        "app.yaml": custom("Late", "l"),
        "bystander.yaml": obj(name="bystander"),
    }
    addons = [
        "crd.yaml",
        {"name": "bystander", "manifests": ["bystander.yaml"], "needs": []},
        {"name": "injector", "script": inject},
        {"name": "app", "manifests": ["app.yaml"], "needs": []},
    ]
    status = node.run(files_of(files, *addons))
    assert status["state"] == "ready", node.log()
    assert server.http.get(server.path(custom("Late", "l"))).is_success


def test_a_crd_that_is_never_served_gives_the_servers_reason(node, files_of):
    addon = {"name": "app", "manifests": ["app.yaml"], "timeout": "3s"}
    status = node.run(files_of({"app.yaml": awaiting_a_certificate("Never")}, addon))
    assert status["state"] == "timeout"
    assert "CABundle" in json.dumps(status["addons"][0]["causes"])


@pytest.mark.parametrize("service", [(), backend("gone")[1:]], ids=["no Service", "no pods"])
def test_a_webhook_that_fails_open_and_that_nothing_serves_is_harmless(
    node, server, files_of, service
):
    dangling = webhook("gone", "*", group="*", failurePolicy="Ignore")
    addon = {"name": "app", "namespace": "home", "manifests": ["app.yaml"], "timeout": "20s"}
    status = node.run(files_of({"app.yaml": [dangling, *service, obj()]}, addon))
    assert status["state"] == "ready", node.log()
    assert server.http.get(server.path(dangling)).json()["webhooks"][0]["rules"]
    server.http.delete(server.path(dangling))
