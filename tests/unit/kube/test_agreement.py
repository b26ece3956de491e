"""nodeimg's verdicts against those of a real API server."""

import gzip
import json
from pathlib import Path

import pytest

from nodeimg.validate.built_in import SCHEMAS, built_in
from nodeimg.validate.rules import RULES, schema_named
from tests.support import agreement
from tests.support.agreement import BREAKS, OTHER_CHANGES, Judges, places
from tests.support.apiserver import api_server
from tests.support.validation import crd, obj, widget

SAMPLES = agreement.read(Path(__file__).with_name("samples.yaml").read_bytes()).objects


@pytest.fixture(scope="module")
def server(tools):
    with api_server() as running:
        yield running


def test_broken_corpus_objects_get_the_servers_verdict(server, corpus):
    verdicts = Judges(server, agreement.corpus_objects(corpus)).sample(150, BREAKS, seed=1)
    assert agreement.wrongly_refused(verdicts) == []
    assert agreement.share_caught(verdicts) >= 0.95, agreement.missed(verdicts)


def test_no_rule_asks_for_more_than_the_server_does(server):
    judges = Judges(server, SAMPLES)
    unchanged = [judges.verdict(body) for body in judges.bodies]
    assert [str(v) for v in unchanged if v.server or v.nodeimg] == []

    change = "missing field"
    gaps = judges.verdicts([(b, change, path) for b in judges.bodies for path in places(b, change)])
    others = judges.sample(150, OTHER_CHANGES, seed=1)

    assert agreement.wrongly_refused(gaps + others) == []
    assert agreement.share_caught(gaps) >= 0.9, agreement.missed(gaps)


def test_plurals_scopes_and_what_is_served_match_discovery(server):
    groups = server.http.get("/apis").json()["groups"]
    versions = ["v1", *(v["groupVersion"] for group in groups for v in group["versions"])]
    custom = server.http.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").json()
    added = {item["spec"]["group"] for item in custom["items"]}
    theirs = {
        (version, kind): (resource["name"], resource["namespaced"])
        for version in versions
        if version.rpartition("/")[0] not in added
        for kind, resource in server.resources(version).items()
    }
    kinds = built_in(server.version).kinds.items()
    ours = {name: (k.resource.plural, k.resource.namespaced) for name, k in kinds if k.served}
    assert ours == theirs


def test_what_kubectl_apply_takes_is_baked_so_that_server_side_apply_takes_it(server, check):
    schema = {"properties": {"a": {"type": "string"}, "b": {"type": "string", "nullable": True}}}
    definition = crd(schema, group="nulls.example.com")
    with_nulls = {**widget(a=None, b=None), "apiVersion": "nulls.example.com/v1"}
    exported = obj(metadata={"uid": "1", "resourceVersion": "7", "managedFields": [{}]})
    assert server.define(definition) is None
    assert server.apply(with_nulls, dry_run=True) and server.apply(exported, dry_run=True)

    baked = {body["kind"]: body for body in check([definition, with_nulls, exported]).baked()}

    assert baked["Widget"]["spec"] == {}
    assert [server.apply(body, dry_run=True) for body in baked.values()] == [None] * 3


def test_each_rule_is_for_a_field_that_exists():
    definitions = json.loads(gzip.decompress((SCHEMAS / "1.34.json.gz").read_bytes()))[
        "definitions"
    ]
    assert [name for name in RULES if not schema_named(name, definitions)] == []
