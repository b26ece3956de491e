import json

from tests.support.validation import crd, obj, widget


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
