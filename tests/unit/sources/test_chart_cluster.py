"""What a chart learns of the cluster that it will get."""

import json

import pytest

from tests.support.validation import crd, obj, prepared, widget, write


@pytest.fixture
def project(work):
    def check(files, addons):
        write(work.path, {**files, "addons.yaml": {"kubernetes": "1.34", "addons": addons}})
        return prepared("addons.yaml")

    return check


def chart(name, *templates):
    texts = (text if isinstance(text, str) else json.dumps(text) for text in templates)
    return {
        f"{name}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0"},
        **{f"{name}/templates/{number}.yaml": text for number, text in enumerate(texts)},
    }


def addon(name):
    return {"name": name, "helm": {"chart": f"./{name}"}}


def if_served(body, negation=""):
    probe = '(.Capabilities.APIVersions.Has "example.com/v1/Widget")'
    return f"{{{{ if {negation} {probe} }}}}\n{json.dumps(body)}\n{{{{ end }}}}"


def kinds(bodies):
    return [body["kind"] for body in bodies]


def test_a_chart_sees_the_crds_of_manifests_and_of_other_charts(tools, project):
    insists = (
        '{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no" }}{{ end }}'
    )
    files = {**chart("user", if_served(widget()), insists), **chart("maker", crd({}))}
    for provider in (addon("maker"), "crd.yaml"):
        checked = project({**files, "crd.yaml": crd({})}, [addon("user"), provider])
        assert kinds(checked.baked("user")) == ["Widget"]


def test_of_two_charts_that_add_a_missing_crd_the_first_does(tools, project):
    files = {**chart("one", if_served(crd({}), "not")), **chart("two", if_served(crd({}), "not"))}
    checked = project(files, [addon("one"), addon("two")])
    assert (kinds(checked.baked("one")), checked.baked("two")) == (["CustomResourceDefinition"], [])


def test_only_install_hooks_are_kept_and_only_in_a_chart(tools, project):
    def hook(name, events):
        return obj(name=name, metadata={"annotations": {"helm.sh/hook": events}})

    hooks = [hook("a", "pre-upgrade, post-install"), hook("b", "test"), hook("c", "pre-delete")]
    files = {**chart("hooks", *hooks), "plain.yaml": hook("d", "test")}
    checked = project(files, [addon("hooks"), "plain.yaml"])
    assert [body["metadata"]["name"] for body in checked.baked()] == ["a", "d"]


def printing(name="shown", **expressions):
    lines = (f"  {key}: {{{{ {text} | toString | quote }}}}" for key, text in expressions.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n" + "\n".join(lines)


def printed(checked, name="shown"):
    (found,) = (body for body in checked.baked() if body["metadata"]["name"] == name)
    return found["data"]


def has(api):
    return f'.Capabilities.APIVersions.Has "{api}"'


def test_a_chart_is_told_of_the_apis_that_its_cluster_serves(each_helm, project):
    probes = printing(
        removed=has("policy/v1beta1"),
        disabled=has("storage.k8s.io/v1alpha1"),
        current=has("policy/v1/PodDisruptionBudget"),
        own=has("example.com/v1/Own"),
        enabled=has("example.com/v1/Enabled"),
        unused=has("example.com/v1/Unused"),
        manual=has("example.com/v1/Manual"),
        aggregated=has("metrics.k8s.io/v1beta1"),
    )
    files = {**chart("app", probes), "app/crds/own.yaml": crd({}, "Own")}
    for name in ("enabled", "unused"):
        files |= {f"app/charts/{path}": content for path, content in chart(name).items()}
        files[f"app/charts/{name}/crds/a.yaml"] = crd({}, name.title())
    unused = {"name": "unused", "version": "1.0.0", "condition": "unused.enabled"}
    files["app/Chart.yaml"]["dependencies"] = [unused]
    files["app/values.yaml"] = {"unused": {"enabled": False}}
    files["manual.yaml"] = crd({}, "Manual")
    spec = {"group": "metrics.k8s.io", "version": "v1beta1"}
    spec |= {"groupPriorityMinimum": 1, "versionPriority": 1}
    files["api.yaml"] = obj(
        "APIService", "v1beta1.metrics.k8s.io", "apiregistration.k8s.io/v1", spec=spec
    )
    manual = {"name": "manual", "manifests": ["manual.yaml"], "start": "manual"}

    checked = project(files, [manual, "api.yaml", {**addon("app"), "needs": ["api"]}])

    told = {name for name, answer in printed(checked).items() if answer == "true"}
    assert told == {"current", "own", "enabled", "aggregated"}
    assert kinds(checked.baked("app")).count("CustomResourceDefinition") == 2


def test_a_kind_that_only_comes_later_is_no_capability_and_no_obstacle(each_helm, project):
    templates = if_served(crd({}), "not"), widget(), printing(seen=has("example.com/v1"))
    checked = project(chart("app", *templates), [addon("app")])
    assert {"CustomResourceDefinition", "Widget"} < set(kinds(checked.baked()))
    assert (printed(checked), checked.warnings) == ({"seen": "false"}, [])


def test_lookup_finds_what_earlier_addons_bring(each_helm, project):
    probes = printing(
        token='(lookup "v1" "Secret" "db" "login").data.token | b64dec',
        made='(lookup "v1" "ConfigMap" "default" "made").data.by',
        listed='(lookup "v1" "ConfigMap" "" "").items | len',
        later='lookup "v1" "ConfigMap" "default" "later" | empty',
        namespace='(lookup "v1" "Namespace" "" "db").metadata.name',
        none='(lookup "other.test/v1" "Thing" "" "").items | empty',
        unknown='lookup "other.test/v1" "Thing" "" "a" | empty',
    )
    made = obj(name="made", data={"by": "a chart in ${cluster.name}"})
    files = chart("maker", made) | chart("app", probes, obj("Namespace", "db"))
    files["later.yaml"] = obj(name="later")
    login = {"name": "login", "manifests": ["login.yaml"], "namespace": "db", "bakeSecrets": True}
    for token in ("one", "two"):
        files["login.yaml"] = obj("Secret", "login", stringData={"token": token})
        checked = project(files, [login, addon("maker"), addon("app"), "later.yaml"])
        assert printed(checked) == {
            "token": token,
            "made": "a chart in $${cluster.name}",
            "listed": "1",
            "later": "true",
            "namespace": "db",
            "none": "true",
            "unknown": "true",
        }


def test_a_guard_passes_after_what_it_asks_for_and_else_lookup_is_named(tools, project):
    asks = 'lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "widgets.example.com"'
    guard = f'{{{{ if not ({asks}) }}}}{{{{ fail "no widgets" }}}}{{{{ end }}}}'
    files = {**chart("app", guard, obj()), "crd.yaml": crd({})}
    assert "ConfigMap" in kinds(project(files, ["crd.yaml", addon("app")]).baked("app"))
    error = project(files, [addon("app"), "crd.yaml"]).error
    assert "no widgets" in error
    assert "`lookup` found no CustomResourceDefinition widgets.example.com" in error


def test_an_object_that_helm_cannot_build_is_reported_with_its_line(each_helm, project):
    secret = "apiVersion: v1\nmetadata: {name: a}\nstringData: {a: hunter2}"
    checked = project(chart("app", secret), [addon("app")])
    assert "app/templates/0.yaml (rendered):1: kind: is required" in checked.error
    assert "hunter2" not in str(checked.bundle.problems)
