"""A marker in any place that can hold a secret reaches no layer, label, lock, cache or message."""

import base64
import json
import random
import traceback

import pytest
import yaml

from nodeimg.support.errors import NodeimgError
from tests.support.cli import nodeimg
from tests.support.images import image_of
from tests.support.markers import holders, holds
from tests.support.published import write_chart
from tests.support.sample_images import NODE_LAYER
from tests.support.validation import crd, obj, prepared, widget, write

pytestmark = pytest.mark.usefixtures("tools")

MARKER = "m4rker5f2a9c71"
ENCODED = base64.b64encode(f"ci:{MARKER}".encode()).decode()
KEY = f"-----BEGIN PRIVATE KEY-----\n{MARKER * 5}\n-----END PRIVATE KEY-----\n"
SECRET = obj("Secret", "login", stringData={"a": MARKER})
OPEN = crd({"x-kubernetes-preserve-unknown-fields": True})
CHART = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
FROM_VALUES = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {a: {{ b64enc .Values.a }}}"


def manifest(*bodies, **addon):
    return {"m.yaml": list(bodies)}, {"addons": [{"name": "a", "manifests": ["m.yaml"], **addon}]}


def file(name, text):
    return {f"etc/{name}": text}, {"files": [{"from": "etc", "to": "/etc/app"}]}


def kustomized(kustomization, **files):
    files = {f"k/{name}.yaml": text for name, text in files.items()}
    return {"k/kustomization.yaml": kustomization, **files}, {"addons": ["k/"]}


def chart(**helm):
    files = {"c/Chart.yaml": CHART, "c/templates/a.yaml": FROM_VALUES, "v.yaml": {"a": MARKER}}
    return files, {"addons": [{"name": "a", "helm": {"chart": "./c", **helm}}]}


def script(text):
    return {}, {"vars": {"a": MARKER}, "addons": [{"name": "a", "script": text}]}


def in_base64(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


# The files and the config of each.
PLACES = {
    "Secret": manifest(SECRET),
    "Secret's data": manifest(obj("Secret", data={"a": ENCODED})),
    "variable": manifest(obj("Secret", stringData={"a": "${vars.a}"}), vars={"a": MARKER}),
    "patch": manifest(obj("Secret", "login"), patches=[{"patch": SECRET}]),
    "custom resource": manifest(OPEN, widget(manifest=SECRET)),
    "ConfigMap": manifest(obj(data={"a.yaml": yaml.safe_dump(SECRET)})),
    "key": manifest(obj(data={"a": KEY})),
    "key in base64": manifest(obj(data={"a": in_base64({"private_key": KEY})})),
    "values": chart(values={"a": MARKER}),
    "values file": chart(valuesFiles=["v.yaml"]),
    "generator": kustomized({"secretGenerator": [{"name": "a", "literals": [f"a={MARKER}"]}]}),
    "generator's error": kustomized({"secretGenerator": [{"name": "a", "literals": [MARKER]}]}),
    "kustomize's error": kustomized({"resources": ["a.yaml"]}, a={**SECRET, "metadata": {}}),
    "script": script("kubectl create secret generic a --from-literal=a=${vars.a}"),
    "Docker logins": file("config.json", json.dumps({"auths": {"r.test": {"auth": ENCODED}}})),
    "hosts.toml": file("hosts.toml", f'[header]\nauthorization = "Bearer {MARKER}"\n'),
    ".env": file(".env", f"A={MARKER}\n"),
}
SLIPS = [": ", "\t", "[", "{", "'", '"', "\n", "- ", "*", "&", "!", "%", "@", "\\"]


def refusal():
    """All that a caller of the library may print of a run that must fail."""
    try:
        checked = prepared("addons.yaml")
    except NodeimgError as error:
        return f"{error!r} {error.problems} {''.join(traceback.format_exception(error))}"
    assert checked.errors and checked.bundle.files == {}
    return repr(checked.bundle)


def records(cache):
    """The cache less its blobs, which are copies of manifests and of what tools rendered."""
    return [path for path in holders(MARKER, cache) if "blobs" not in path.parts]


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_stops_the_build_and_is_not_repeated(work, cache, place):
    files, config = PLACES[place]
    write(work.path, {**files, "addons.yaml": {"kubernetes": "1.34", **config}})
    said = refusal()
    assert ("kustomize" if "error" in place else "would be baked") in said
    assert not holds(said.encode(), MARKER)
    assert records(cache) == []


def test_no_slip_of_the_keyboard_gets_a_secret_printed_or_baked(work):
    generator = random.Random(1)
    for _ in range(300):
        text = yaml.safe_dump(SECRET, default_flow_style=generator.choice([True, False]))
        at = generator.randint(text.index("stringData") + len("stringData:"), len(text))
        slipped = text[:at] + generator.choice(SLIPS) + text[at:]
        write(
            work.path,
            {"m.yaml": slipped, "addons.yaml": {"kubernetes": "1.34", "addons": ["m.yaml"]}},
        )
        bundle = prepared("addons.yaml").bundle
        assert MARKER not in f"{bundle} {bundle.files}", slipped


@pytest.mark.parametrize("scheme", ["https://", "oci://", ""])
@pytest.mark.parametrize("form", ["ci:{}@127.0.0.1:1/a.yaml", "127.0.0.1:1/a.yaml?token={}"])
def test_a_url_in_the_wrong_place_is_named_without_its_credentials(work, cache, scheme, form):
    url = scheme + form.format(MARKER)
    write(work.path, {**chart()[0], "m.yaml": obj()})
    for config in [
        {"addons": [{"name": "a", "helm": {"chart": "./c", "valuesFiles": [url]}}]},
        {"addons": [{"name": "a", "manifests": ["m.yaml"], "patches": [{"path": url}]}]},
        {"addons": [{"name": "a", "script": {"path": url}}]},
        {"files": [{"from": url, "to": "/a"}]},
        {"images": {"local": [f"./{url}"], "extra": [url], "replace": {url: url}}},
        {"extends": url},
        *(
            [{"addons": [url]}, {"addons": [{"name": "a", "helm": {"chart": url}}]}]
            if not scheme
            else []
        ),
    ]:
        write(work.path, {"addons.yaml": {"kubernetes": "1.34", **config}})
        assert MARKER not in refusal(), config
    assert records(cache) == []


HOOK = """\
apiVersion: v1
kind: Secret
metadata: {name: on-delete, annotations: {helm.sh/hook: pre-delete}}
stringData: {a: {{ .Values.forHook }}}
"""


def test_a_build_that_passes_holds_no_secret_that_it_came_near(work, cache, registry):
    write_chart(work.path / "c", template=yaml.safe_dump(obj(name="settings")))
    values = {"a": MARKER, "forHook": MARKER, "unused": {"password": MARKER}}
    gone = {"patch": {**obj("Secret"), "$patch": "delete"}}
    config = {
        "base": registry.push("node:v1.34.3", image_of([NODE_LAYER])),
        "vars": {"unused": MARKER},
        "inputs": {"token": {}},
        "addons": [
            {"name": "shop", "helm": {"chart": "./c", "values": values}, "patches": [gone]},
            {"name": "login", "manifests": ["m.yaml"]},
        ],
    }
    files = {
        "c/templates/secret.yaml": FROM_VALUES,
        "c/templates/hook.yaml": HOOK,
        "c/.env": f"A={MARKER}",
        "m.yaml": obj("Secret", "login", stringData={"a": "${input.token}"}),
    }
    write(work.path, {**files, "addons.yaml": config})
    env = {"DOCKER_HOST": f"unix://{work.path}/none.sock", "token": MARKER}

    built = nodeimg("build", "-t", "a:1", "-o", "a.tar", "--platform=linux/amd64", env=env)

    assert MARKER not in built.stdout + built.stderr
    assert holds((work.path / "a.tar").read_bytes(), "sh.helm.release")
    assert holders(MARKER, work.path) == [work.path / "addons.yaml", work.path / "c/.env"]
    assert records(cache) == []


def test_a_chart_and_a_generator_may_make_a_secret_of_an_input(work):
    files, config = chart(values={"a": "${input.a}"})
    generated, _ = kustomized({"secretGenerator": [{"name": "b", "literals": ["a=${input.a}"]}]})
    config = {"kubernetes": "1.34", "inputs": {"a": {}}, "addons": [*config["addons"], "k/"]}
    write(work.path, {**files, **generated, "addons.yaml": config})
    assert prepared("addons.yaml").errors == []
