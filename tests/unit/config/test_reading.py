import io
import json
import random
import sys

import pytest
import yaml
from jsonschema import Draft202012Validator

from nodeimg.config.load import load_config
from nodeimg.support.errors import NodeimgError
from nodeimg.support.resources import ADDONS_SCHEMA
from tests.support.cli import run

FULL = """\
kubernetes: 1.30
vars: {domain: exämple.test}
addons:
  - metallb
  - my manifests/app.yaml
  - hello.yaml: |
      kind: ConfigMap
  - name: shop
    manifests: [shop/, {url: "https://example.test/a.yaml", headers: {A: b}}]
    namespace: shop
    phase: network
    needs: [metallb]
    vars: {replicas: 2}
    patches: [{target: {kind: Pod}, patch: "- {op: remove, path: /a}"}]
    wait: [{resource: pods, selector: a=b, condition: Ready}]
    timeout: 1h2m3s
    bakeSecrets: [login]
  - helm: {repo: "https://example.test", chart: db, version: 1.10, valuesFiles: [v.yaml]}
  - {name: label, script: "echo ${vars.domain} $HOME", enabled: true}
  - kustomize: overlays/ci
images: {extra: [busybox:1.37], local: [app:dev], skip: ["big/*"]}
files: [{from: addons.yaml, to: /etc/a, mode: 0644}]
"""


def test_every_key_reaches_the_config(work):
    config = work.load(FULL)
    names = [addon.name for addon in config.addons]
    assert names == ["metallb", "app", "hello", "shop", "db", "label", "ci"]
    _, _, hello, shop, db, label, _ = config.addons
    assert config.base.kubernetes.startswith("1.30.")
    assert str(hello.sources[0].at) == "addons.yaml:7"
    assert (shop.namespace, shop.phase, shop.needs) == ("shop", "network", ("metallb",))
    assert shop.vars == {"domain": "exämple.test", "replicas": 2}
    assert shop.patches[0].patch == [{"op": "remove", "path": "/a"}]
    assert (shop.wait, shop.extra_waits[0].selector) == (True, "a=b")
    assert (shop.timeout_seconds, shop.bake_secrets) == (3723, ("login",))
    assert db.sources[0].version == "1.10"
    assert (label.script, label.needs) == ("echo exämple.test $HOME", None)
    assert (config.images.extra, config.images.local) == (("busybox:1.37",), ("app:dev",))


@pytest.mark.parametrize(
    "saved",
    [
        FULL.encode("utf-8-sig"),
        FULL.replace("\n", "\r\n").encode(),
        FULL.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + FULL.encode("utf-16-be"),
        f"{FULL}---\n# nothing\n...\n".encode(),
        FULL.replace("1.30", "v1.30").rstrip().encode(),
    ],
    ids=["bom", "crlf", "powershell", "utf-16-be", "empty-document", "v-and-no-newline"],
)
def test_a_file_as_people_save_it_gives_the_same_config(work, saved):
    assert work.load(saved) == work.load(FULL)


def test_json_keeps_its_numbers_as_typed(work):
    config = work.load('{\n\t"kubernetes": 1.30,\n\t"addons": ["a\\/b.yaml"]\n}')
    assert config.base.kubernetes.startswith("1.30.")
    assert config.addons[0].sources[0].pattern == "a/b.yaml"


@pytest.mark.parametrize("text", ["", "# nothing\n", "{}", "addons:\nvars:\nimages:\nfiles:\n"])
def test_every_key_is_optional(work, text):
    assert work.load(text).addons == ()
    assert work.progress.said == ([] if ":" in text or "{" in text else ["addons.yaml is empty"])


def test_stdin_is_relative_to_the_working_folder(work, monkeypatch):
    work.write("org.yaml", "addons: [a.yaml]")
    text = b"extends: org.yaml\naddons: [b.yaml]"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    config = load_config("-", progress=work.progress)
    assert [str(addon.at) for addon in config.addons] == ["org.yaml:1", "<stdin>:2"]


def test_all_problems_come_in_one_run_by_line(work):
    problems = work.problems("""
        kubernets: 1.30
        addons:
          - cert-manger
          - name: a
            manifests: [a.yaml]
            namspace: a
            phase: netwrok
          - name: b
            script: echo ${vars.nope}
            timeout: 1m
            timeout: 2m
          - {name: c, helm: {chart: c}, kustomize: c}
        images: {extra: [Busybox]}
        files:
          - {from: gone.txt, to: /etc/a}
          - {from: addons.yaml}
    """)
    expected = [
        (1, "unknown key `kubernets` | Did you mean kubernetes?"),
        (3, "Did you mean cert-manager?"),
        (6, "addons[1]: unknown key `namspace` | Did you mean namespace?"),
        (7, "Did you mean network?"),
        (9, "${vars.nope} is not defined"),
        (11, "`timeout` is given twice, here and on line 10"),
        (12, "has helm and kustomize"),
        (13, "not an image reference"),
        (15, "gone.txt does not exist"),
        (16, "`to` is missing"),
    ]
    for problem, (line, text) in zip(problems, expected, strict=True):
        assert problem.startswith(f"addons.yaml:{line}: ")
        assert text in problem
    assert work.problems() == problems


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- a.yaml", "Put the list under `addons:`"),
        ("apiVersion: v1\nkind: Pod", "this is a Pod object"),
        ("addons: []\n---\naddons: []", ":3: a second YAML document"),
        ("addons:\n\t- a.yaml", "Indent with spaces"),
        ("addons: a.yaml", "must be a list, not text"),
        ("addons:\n  -\n", "not empty"),
        ("addons: [{a.yaml: {kind: Pod}}]", "Write it like `hello.yaml: |`"),
        ("addons: [{apiVersion: v1}]", "An inline manifest goes under a file name"),
        ("addons:\n- |\n  apiVersion: v1\n  kind: Pod", "An inline manifest goes under a name"),
        ("addons: [{metallb: {namespace: a}}]", "write `- catalog: metallb`"),
        ("addons: [{name: metallb}]", "add `catalog: metallb`"),
        ("addons: [{name: a, chart: b}]", "`chart` belongs under `helm:`"),
        ("addons: [{helm: {chart: b, namespace: a}}]", "belongs beside `helm:`"),
        ("addons: [{kustomize: a, dependsOn: [b]}]", "Did you mean needs?"),
        ("addons: [{name: My App, script: a}]", "Write it like `my-app`"),
        ('addons: [{name: "a\\n", script: a}]', "Write it like `my-app`"),
        ("addons: [{name: dns, script: a}]", "built in for `needs`"),
        ("addons: [{script: a}]", "needs a `name`"),
        ("addons: [metallb, metallb]", "listed twice"),
        ("addons: [{kustomize: a, timeout: 0s}]", "`90s`"),
        ("addons: [{kustomize: a, timeout: 5 minutes}]", "`90s`"),
        ("addons: [{kustomize: a, wait: [{resource: pods}]}]", "either `condition` or `jsonpath`"),
        ("addons: [{kustomize: a, patches: [{target: {}}]}]", "either `patch` or `path`"),
        ("addons: [{kustomize: a, patches: [{patch: text}]}]", "a patch is a mapping"),
        ("addons: ['https://example.test/${cluster.name}']", "is filled at boot"),
        ("addons: ['oci://example.test/chart']", "use `helm: {chart}`"),
        ("addons: [{kustomize: a, patches: '${vars.p}'}]", "must be a list"),
        ("kubernetes: 1.3", "knows no node image for Kubernetes 1.3 "),
        ("kubernetes: latest", "Write it like `1.34`"),
        ("kubernetes: 130", "no Kubernetes version"),
        ("vars: {country: no}", "YAML reads `no` as false"),
    ],
)
def test_a_mistake_is_named(work, text, expected):
    assert expected in "\n".join(work.problems(text))


def test_a_missing_file_is_named(work):
    assert "`nodeimg init`" in work.problems()[0]
    work.write("addons.yml", "")
    assert "Did you mean --addons addons.yml?" in work.problems()[0]


def test_no_value_in_any_place_gives_a_traceback(work):
    rng = random.Random(1)
    odd = [None, True, 0, 1.5, "", " ", "/", "a\0", "a\n", "${vars.v}", "${vars.", "://", "*", "@"]
    odd += [[], [[]], [None], {}, {"a": {}}, {"": ""}, "x" * 300, "https://[", "../.."]
    refused = 0
    for _ in range(300):
        config = yaml.load(FULL.replace("1.30", "v1.30").replace("0644", "644"), yaml.CSafeLoader)
        config["vars"]["v"] = rng.choice(odd)
        parent, key = config, rng.choice([*config, "addons", "addons", "extends", "base"])
        while key in range(9) or key in parent:
            if not (
                isinstance(child := parent[key], dict | list) and child and rng.random() < 0.85
            ):
                break
            parent, key = child, rng.choice([*child] if type(child) is dict else range(len(child)))
        parent[key] = rng.choice(odd)
        try:
            work.load(yaml.dump(config, Dumper=yaml.CSafeDumper))
        except NodeimgError as error:
            refused += 1
            assert all(problem.at for problem in error.problems), config
    assert 100 < refused < 280


def test_an_unchanged_config_does_not_import_jsonschema(work):
    work.load(FULL)
    script = (
        "import sys; from nodeimg.config.load import Progress, load_config; "
        "load_config('addons.yaml', progress=Progress()); print('jsonschema' in sys.modules)"
    )
    assert run(sys.executable, "-c", script).stdout == "False\n"


def test_the_schema_serves_editors():
    schema = json.loads(ADDONS_SCHEMA.read_text())
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid(yaml.safe_load(FULL))

    def undescribed(part):
        for key, rule in part.get("properties", {}).items():
            yield from [] if rule.keys() & {"description", "$ref"} else [key]
        for inner in part.values():
            yield from undescribed(inner) if isinstance(inner, dict) else []

    assert list(undescribed(schema)) == []
