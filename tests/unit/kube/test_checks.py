import random
from pathlib import Path

import orjson
import pytest

from tests.support import agreement
from tests.support.charts import chart
from tests.support.validation import crd, obj, pod, widget

DEPLOYMENT = """
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replica: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web
              imag: web:1
              env:
                - {name: DEBUG, value: yes}
              resources: {limits: {memory: 1GB}}
          ports: []
"""


def test_every_problem_of_a_run_has_its_line_field_and_remedy(check):
    start, container = "Deployment default/web: spec", "template.spec.containers[0]"
    assert check(DEPLOYMENT).errors == [
        f"app.yaml:5: {start}.replica: is not a known field | Did you mean replicas?",
        f"app.yaml:12: {start}.{container}.imag: is not a known field | Did you mean image?",
        f"app.yaml:14: {start}.{container}.env[0].value: must be a string, but is a boolean"
        " | Quote it: YAML reads a bare yes, no, on, off, y or n as a boolean too.",
        f"app.yaml:15: {start}.{container}.resources.limits.memory: is not a quantity"
        " | Write a number with an optional unit, such as 250m, 64Mi or 1G.",
        f"app.yaml:16: {start}.template.spec.ports: is not a known field"
        " | It belongs under `containers`: indent it further.",
    ]


def test_nulls_numbers_for_quantities_and_named_ports_pass(check):
    container = {
        "env": None,
        "resources": {"limits": {"cpu": 0.5, "memory": "1e9"}, "requests": None},
        "livenessProbe": {"tcpSocket": {"port": "http"}},
        "readinessProbe": {"tcpSocket": {"port": 80}},
    }
    assert check(pod(container, volumes=None)).bundle.problems == ()


def test_lists_are_flattened_and_their_items_keep_their_lines(check):
    text = """
        apiVersion: v1
        kind: List
        items:
          - apiVersion: v1
            kind: ConfigMapList
            items:
              - metadata: {name: a}
              - metadata: {name: b}
                data: {n1: VALUE}
          - {apiVersion: v1, kind: List, items: null}
    """
    assert [(b["kind"], b["metadata"]["name"]) for b in check(text).baked()] == [
        ("ConfigMap", "a"),
        ("ConfigMap", "b"),
    ]
    assert check(text.replace("VALUE", "1")).error.startswith("app.yaml:9: ConfigMap default/b")


FLOW = "flowcontrol.apiserver.k8s.io"
ADMISSION = "admissionregistration.k8s.io"


@pytest.mark.parametrize(
    ("kubernetes", "api_version", "kind", "said"),
    [
        ("1.34", "extensions/v1beta1", "Ingress", "in Kubernetes 1.22 | Use networking.k8s.io/v1."),
        ("1.30", "batch/v1beta1", "CronJob", "removed in Kubernetes 1.25 | Use batch/v1."),
        ("1.32", f"{FLOW}/v1beta3", "FlowSchema", f"Kubernetes 1.32 | Use {FLOW}/v1."),
        ("1.34", "policy/v1beta1", "PodSecurityPolicy", "Pod Security Admission"),
        ("1.29", f"{ADMISSION}/v1", "ValidatingAdmissionPolicy", "needs Kubernetes 1.30"),
        ("1.34", "v1", "Deployment", "has no v1 Deployment | Use apps/v1."),
        ("1.34", "v1", "Configmap", "Did you mean ConfigMap?"),
    ],
)
def test_a_type_that_the_release_lacks_names_what_to_use(
    check, kubernetes, api_version, kind, said
):
    assert said in check(obj(kind, "a", api_version), kubernetes=kubernetes).error


def test_an_api_that_a_kind_config_can_turn_on_is_a_warning(check):
    policy = obj("MutatingAdmissionPolicy", "a", f"{ADMISSION}/v1beta1")
    assert "by default | Turn it on under runtimeConfig" in check(policy).warning


def test_a_field_is_judged_by_the_release_of_the_base(check):
    sidecar = pod(initContainers=[{"name": "s", "image": "s:1", "restartPolicy": "Always"}])
    assert "restartPolicy: is not a known field" in check(sidecar, kubernetes="1.27").error
    assert check(sidecar, kubernetes="1.30").errors == []


def test_a_release_newer_than_the_schemas_may_know_more(check):
    checked = check(pod(novelty=True), kubernetes="1.99", base="example.com/node:v1.99.0")
    assert checked.errors == []
    assert "no schemas for Kubernetes 1.99" in checked.warnings[0]
    assert "spec.novelty" in checked.warnings[1]


def test_an_object_that_kind_already_has_may_be_partial(check):
    def scaled(name):
        where = {"namespace": "kube-system"}
        return obj("Deployment", name, "apps/v1", metadata=where, spec={"replicas": 1})

    assert check(scaled("coredns")).errors == []
    assert "spec.selector: is required" in check(scaled("other")).errors[0]


SCHEMA = {
    "required": ["size", "mode"],
    "properties": {
        "size": {"type": "integer", "maximum": 3},
        "mode": {"type": "string", "enum": ["fast", "slow"], "default": "fast"},
        "word": {"type": "string", "pattern": "^a(?i)b$"},
        "ip": {"type": "string", "oneOf": [{"format": "ipv4"}, {"format": "ipv6"}]},
        "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        "marker": {"type": "object"},
    },
}


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"size": 1, "word": "aB", "open": {"any": ["thing"]}}, None),
        ({"size": 1, "word": "${cluster.name}", "ip": "${cluster.nodeIP}"}, None),
        ({}, "spec.size: is required"),
        ({"size": 4}, "must be at most 3"),
        ({"sise": 1}, "Did you mean size?"),
        ({"size": 1, "mode": "Slow"}, "must be one of fast, slow | Did you mean slow?"),
        ({"size": 1, "word": "AB"}, "must match the pattern"),
        ({"size": 1, "word": "$${cluster.name}"}, "must match the pattern"),
        ({"size": 1, "ip": "here"}, "is not an IPv4 address, or is not an IPv6 address"),
        ({"size": "${cluster.apiServerPort}"}, "is always a string"),
    ],
)
def test_a_custom_resource_is_checked_against_the_crd_of_a_later_addon(project, spec, said):
    errors = project({"uses.yaml": widget(**spec), "defines.yaml": crd(SCHEMA)}).errors
    assert [said in error for error in errors] == ([True] if said else [])


def test_a_field_that_the_server_would_silently_drop_is_a_warning(check):
    assert "spec.marker.lost" in check([crd(SCHEMA), widget(size=1, marker={"lost": 1})]).warning


def test_a_version_that_the_crd_lacks_is_an_error_and_a_kind_with_no_crd_a_warning(check):
    assert "Use example.com/v1." in check([crd({}), obj("Widget", "w", "example.com/v2")]).error
    assert "Did you mean Widget?" in check([crd({}), obj("Widgit", "w", "example.com/v1")]).warning


def test_cluster_values_are_exempt_from_the_form_of_names(check):
    assert check(obj(name="${cluster.name}", metadata={"labels": {"a": "${cluster.name}"}})).baked()


def test_an_input_fits_wherever_a_string_does(check):
    labelled = obj("Secret", data={"a": "${input.x}"}, metadata={"labels": {"a": "${input.x}"}})
    objects = [labelled, crd(SCHEMA), widget(size=1, ip="${input.x}", mode="${input.x}")]
    assert check(objects, {"bakeSecrets": True}, inputs={"x": {}}).errors == []
    assert (
        "is always a string"
        in check([crd(SCHEMA), widget(size="${input.x}")], inputs={"x": {}}).error
    )


def test_variables_keep_their_type_and_an_unknown_one_has_its_own_line(check):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nimmutable: ${vars.fixed}\n"
    assert check(text.encode("utf-16"), vars={"fixed": True}).baked()[0]["immutable"] is True
    assert check(text, vars={"fixd": True}).error.startswith("app.yaml:4: ${vars.fixed} is not")


def test_a_variable_of_the_wrong_type_is_mended_where_it_is_defined(check):
    error = check(
        pod({"env": [{"name": "PORT", "value": "${vars.port}"}]}), vars={"port": 80}
    ).error
    assert error.endswith("keeps the type of its value, so write that with quotes under `vars`.")


def test_a_repeat_is_a_warning_where_the_server_stores_it_and_else_an_error(check):
    env = [{"name": "MODE", "value": value} for value in ("default", "mine")]
    checked = check(pod({"env": env}))
    assert "env[1]: has the same name as item 0 | The last value counts." in checked.warning
    assert checked.baked()[0]["spec"]["containers"][0]["env"] == env
    assert "containers[1]: has the same name as item 0" in check(pod(*[{"name": "c"}] * 2)).error


def test_a_stray_field_is_a_warning_in_a_chart_and_an_error_in_a_manifest(project, check, tools):
    stray = pod({"terminationGracePeriodSeconds": 5})
    checked = project(chart("app", stray), [{"name": "app", "helm": {"chart": "./app"}}])
    assert "containers[0].terminationGracePeriodSeconds: is not a known field" in checked.warning
    assert checked.baked()[0]["spec"] == pod()["spec"]
    assert "is not a known field" in check(stray).error


def test_an_object_too_large_for_the_server_is_refused(check):
    assert "3 MiB" in check(orjson.dumps(obj(data={"a": "x" * 3_200_000}))).error


def test_no_mangled_object_makes_the_checks_or_the_plan_raise(check):
    rng = random.Random(4)
    samples = agreement.read(Path(__file__).with_name("samples.yaml").read_bytes()).objects
    refused = 0
    for _ in range(25):
        bodies = []
        for sample in samples:
            change = rng.choice(agreement.BREAKS + agreement.OTHER_CHANGES)
            if paths := agreement.places(sample.body, change):
                bodies.append(agreement.changed(sample.body, change, rng.choice(paths), rng))
        refused += len(check(b"\n".join(map(orjson.dumps, bodies))).errors)
    assert refused > 300
