"""Charts as they are really published, and as they really lie in a checkout."""

import gzip
import json
import shutil

import pytest
import yaml

from nodeimg.sources.helm.files import read_folder, unpack
from tests.support.cli import run
from tests.support.published import package_chart, publish_charts, write_chart
from tests.support.validation import prepared
from tests.support.workspace import config_map, names

pytestmark = pytest.mark.usefixtures("tools")

LOCAL = {"name": "web", "helm": {"chart": "chart"}}
VERSIONED = config_map("{{ .Chart.Name }}-{{ .Chart.Version }}")


def test_an_index_may_point_to_a_registry_whose_tag_has_a_v(work, site, registry, cache, tmp_path):
    repo = f"oci://{registry.host}/tagged"
    run("helm", "push", package_chart(tmp_path), f"oci://{registry.host}/plain", "--plain-http")
    run("crane", "copy", f"{registry.host}/plain/shop:1.0.0", f"{registry.host}/tagged/shop:v1.0.0")
    listed = {"version": "1.0.0", "urls": [f"{repo}/shop:v1.0.0"]}
    site.put("index.yaml", json.dumps({"entries": {"shop": [listed]}}))
    for helm in [
        {"repo": site.url(), "chart": "shop"},
        {"repo": repo, "chart": "shop", "version": "v1.0.0"},
        {"chart": f"{repo}/shop:v1.0.0"},
    ]:
        origins = work.fetch({"name": "shop", "helm": helm}).origins
        shutil.rmtree(cache)
        assert work.fetch(locked=True).origins == origins


def test_content_encoding_does_not_change_an_archive(work, site):
    repo = publish_charts(site, "1.0.0")
    archive = (site.root / "charts/shop-1.0.0.tgz").read_bytes()

    def as_a_bucket(_):
        return 200, {"Content-Encoding": "gzip"}, archive

    def as_a_proxy(request):
        if "gzip" in request.headers["Accept-Encoding"]:
            return 200, {"Content-Encoding": "gzip"}, gzip.compress(archive)

    found = set()
    for site.answers["/charts/shop-1.0.0.tgz"] in (as_a_bucket, as_a_proxy):
        for helm in ({"repo": repo, "chart": "shop"}, {"chart": f"{repo}/shop-1.0.0.tgz"}):
            found.add(work.fetch({"name": "a", "helm": helm}, update=True).origins[0].digest)
    assert len(found) == 1
    assert work.progress.said == []


def test_an_index_is_read_once_for_all_its_charts(work, site):
    repo = publish_charts(site, "1.0.0", "2.0.0")
    addons = [
        {"name": f"v{n}", "helm": {"repo": repo, "chart": "shop", "version": f"{n}.0.0"}}
        for n in (1, 2)
    ]
    work.write("addons.yaml", {"kubernetes": "1.34", "addons": addons})
    assert prepared("addons.yaml").errors == []
    assert [request.path for request in site.requests].count("/charts/index.yaml") == 1


def test_missing_dependencies_are_fetched_and_pinned(work, site, cache):
    repo = publish_charts(site, "1.0.0", "1.1.0", template=VERSIONED)
    near = write_chart(work.path / "near", template=VERSIONED)
    (near / "Chart.yaml").write_text("apiVersion: v2\nname: near\nversion: 0.1.0\n")
    wanted = [
        {"name": "shop", "alias": "db", "version": "^1", "repository": repo},
        {"name": "near", "version": "0.1.0", "repository": "file://../near"},
    ]
    top = {"apiVersion": "v2", "name": "top", "version": "1.0.0", "dependencies": wanted}
    work.write("chart/Chart.yaml", top)

    assert names(work.objects(LOCAL)) == ["db-1.1.0", "near-0.1.0"]
    assert [path.name for path in (work.path / "chart").iterdir()] == ["Chart.yaml"]
    publish_charts(site, "1.2.0", template=VERSIONED)
    shutil.rmtree(cache)
    (near / "templates/main.yaml").write_text(config_map("edited"))
    assert names(work.objects(locked=True)) == ["db-1.1.0", "edited"]

    work.write("chart/Chart.lock", {"dependencies": [{**wanted[0], "version": "1.0.0"}]})
    assert names(work.objects())[0] == "db-1.0.0"
    wanted[1]["repository"] = "file://."
    work.write("chart/Chart.yaml", top)
    assert "has itself among its dependencies" in work.failure()


@pytest.mark.parametrize(
    "rules",
    ["*.md\r\n# a.txt\r\n/a.txt\r\n", "docs/\nb.txt/\nci/*.yaml", "[a-b].tx?\n[^C]*.md", "!*.yaml"],
)
def test_a_folder_holds_what_helm_would_package(work, rules):
    chart = write_chart(work.path / "chart")
    for name in (
        "a.txt",
        "b.txt",
        "C.md",
        "docs/a.txt",
        "ci/a.yaml",
        "x/ci/d.md",
        "templates/.swp",
    ):
        work.write(f"chart/{name}", "")
    work.write("chart/.helmignore", rules.encode())
    run("helm", "package", chart)
    packaged = dict(unpack((work.path / "shop-1.0.0.tgz").read_bytes(), "shop"))
    assert read_folder(chart).keys() == packaged.keys()


def test_what_is_no_part_of_a_chart_changes_nothing(work):
    write_chart(work.path / "chart")
    work.write("chart/.helmignore", "*.log")
    before = work.fetch(LOCAL)
    for name in (".DS_Store", "templates/.DS_Store", "._Chart.yaml", "a.log", ".git/HEAD"):
        work.write(f"chart/{name}", b"\0")
    assert work.fetch() == before


def test_offline_asks_nobody_for_a_schema(work, site, each_helm):
    write_chart(work.path / "chart")
    schema = {"$ref": site.put("schema.json", json.dumps({"required": ["host"]}))}
    work.write("chart/values.schema.json", json.dumps(schema))

    fetched = work.fetch(LOCAL, offline=True)

    assert yaml.safe_load(fetched.manifests[0].data)["kind"] == "ConfigMap"
    assert "values are not checked" in str(*fetched.warnings)
    assert site.requests == []
    assert "host" in work.failure()
