import json
from importlib.resources import files

import pytest
from jsonschema import Draft7Validator
from referencing import Registry, Resource

from nodeimg.image.record import RECORD_LABEL, read_record
from nodeimg.support.errors import NodeimgError
from tests.support.proxy import answer, proxy
from tests.support.publishing import Project, new_name

CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"
MANY = 30


@pytest.fixture(scope="module")
def published(plain, tmp_path_factory):
    """An image of two platforms whose record is too long for one label."""
    with proxy(plain.host) as front, proxy() as site:
        site.inject("", answer(200, body=(CONFIG_MAP % "remote").encode()))
        project, name = Project(tmp_path_factory.mktemp("inspected"), front.host), new_name()
        addons = [
            str(project.folder / "shop.json"),
            f"http://me:s3cret@{site.host}/remote.yaml?key=s3cret",
            {"name": "label", "script": "true"},
            *({f"c{n}.yaml": CONFIG_MAP % f"c{n}"} for n in range(MANY)),
        ]
        config = {"base": f"{front.host}/public/base:v1.34.0", "addons": addons}
        (project.folder / "addons.yaml").write_text(json.dumps(config))
        digest = project.publish(name, platform="linux/amd64,linux/arm64")
        yield front, project, f"{front.host}/{name}", digest


def test_reads_the_record_and_no_layer(plain, published, tmp_path):
    front, project, image, digest = published
    front.log.clear()
    cold = {"NODEIMG_CACHE_DIR": str(tmp_path)}
    output = project.nodeimg("inspect", image, "--json", "--platform=linux/arm64", env=cold).stdout
    record = json.loads(output)
    (config,) = front.seen("/blobs/")
    assert (record["digest"], record["platform"], record["format"]) == (digest, "linux/arm64", 1)
    assert record["base"]["digest"] == plain.digest("public/base:v1.34.0")
    assert {i["name"]: i["digest"] for i in record["images"]} == {
        f"{front.host}/{name}": plain.digest(name) for name in ("web:1", "db:1")
    }
    assert len(record["addons"]) == MANY + 3
    assert "s3cret" not in output and str(project.folder) not in output

    labels = plain.json(*config.path.removeprefix("/v2/").split("/", 1))["config"]["Labels"]
    assert f"{RECORD_LABEL}.1" in labels
    assert all(len(key + value) <= 4096 for key, value in labels.items())


def test_prints_a_summary(published):
    front, project, image, digest = published
    output = project.nodeimg("inspect", image).stdout
    assert all(text in output for text in (digest, "shop.json", "1.34.0", f"{front.host}/web:1"))


def test_the_sbom_passes_cyclonedxs_schema(plain, published):
    _, project, image, _ = published
    folder = files("cyclonedx.schema._res")
    schemas = {
        path.name: json.loads(path.read_bytes())
        for path in folder.iterdir()
        if path.name.endswith(".json")
    }
    known = Registry().with_resources(
        (f"http://cyclonedx.org/schema/{name}", Resource.from_contents(schema))
        for name, schema in schemas.items()
    )
    validator = Draft7Validator(schemas["bom-1.6.SNAPSHOT.schema.json"], registry=known)
    bom = json.loads(project.nodeimg("inspect", image, "--sbom").stdout)
    validator.validate(bom)
    assert not validator.is_valid({**bom, "components": [{"type": "addon", "name": "x"}]})
    purls = [part["purl"].partition("?")[0] for part in bom["components"] if "purl" in part]
    assert f"pkg:oci/web@{plain.digest('web:1').replace(':', '%3A')}" in purls
    assert len(bom["components"]) == 1 + MANY + 3 + 2


def test_another_image_is_not_ours(plain, published):
    result = published[1].nodeimg("inspect", f"{plain.host}/web:1", check=False)
    assert result.returncode == 5 and "was not built by nodeimg" in result.stderr


@pytest.mark.parametrize(("text", "message"), [('{"format": 2}', "Upgrade"), ("[", "damaged")])
def test_an_unreadable_record(text, message):
    with pytest.raises(NodeimgError, match=message):
        read_record("image", {RECORD_LABEL: text})
