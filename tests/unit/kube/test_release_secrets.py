"""What Helm's record of a release may hold."""

import base64
import json
from dataclasses import replace

import pytest
import yaml

from nodeimg.config.model import AddonSpec
from nodeimg.kube.model import KubeObject
from nodeimg.support.errors import Location
from nodeimg.validate.release_secrets import withhold_secrets
from tests.support.validation import obj, pod

VALUE = "hunter2hunter"
ENCODED = base64.b64encode(VALUE.encode()).decode()
SPEC = AddonSpec("shop", Location("addons.yaml", 3))
SETTINGS = obj(data={"mode": "quick"})
SECRET = obj("Secret", "login", data={"a": ENCODED})


def rendered(*bodies):
    return "".join(f"---\n# Source: shop/templates/a.yaml\n{yaml.safe_dump(b)}" for b in bodies)


def withheld(release, *baked, spec=SPEC):
    return withhold_secrets(release, [KubeObject(body, SPEC.at) for body in baked], spec)


def test_an_ordinary_release_loses_only_the_charts_files():
    values = {"mode": "quick", "existingSecret": "db", "password": "", "token": "${input.token}"}
    chart = {"metadata": {"name": "shop"}, "values": values}
    release = {"config": values, "manifest": rendered(SETTINGS), "info": {"notes": "Hello"}}
    files = {"files": [{"name": ".env", "data": ENCODED}], "templates": []}
    assert withheld({**release, "chart": chart | files}, SETTINGS) == (
        release | {"chart": chart},
        [],
    )


@pytest.mark.parametrize(
    "release",
    [
        {"config": {"auth": {"password": VALUE}}, "info": {"notes": f"Log in with {VALUE}"}},
        {"config": {"env": [{"name": "API_TOKEN", "value": VALUE}]}},
        {"config": {"database": f"postgres://ci:{VALUE}@db/shop"}},
        {"config": {"odd": VALUE}, "manifest": rendered(SETTINGS, SECRET)},
        {"hooks": [{"events": ["pre-delete"], "manifest": yaml.safe_dump(SECRET)}]},
        {
            "config": {"password": VALUE},
            "hooks": [{"manifest": yaml.safe_dump(pod({"args": [f"-p{VALUE}"]}))}],
        },
    ],
)
def test_a_secret_that_no_installed_object_holds_is_left_blank(release):
    safe, (note,) = withheld(release, SETTINGS)

    assert VALUE not in json.dumps(safe) and ENCODED not in json.dumps(safe)
    assert note.severity == "note"
    assert safe["manifest"].startswith(rendered(SETTINGS)) == ("manifest" in release)
    assert withheld(release, SETTINGS, spec=replace(SPEC, bake_secrets=True)) == (release, [])


def test_a_charts_own_default_is_left_blank_without_a_note():
    safe, notes = withheld({"chart": {"values": {"password": VALUE, "size": 1}}}, SETTINGS)
    assert (safe["chart"]["values"], notes) == ({"password": "", "size": 1}, [])


def test_a_secret_that_is_published_anyway_stays():
    release = {"chart": {}, "config": {"password": VALUE}, "manifest": rendered(SECRET)}
    assert withheld(release, SECRET) == (release, [])
    assert withheld(release, spec=replace(SPEC, bake_secrets=("login",))) == (release, [])
