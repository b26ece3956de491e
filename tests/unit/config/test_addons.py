import random
import re
from pathlib import Path

import pytest

from nodeimg.config import catalog


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (["m/app.yaml", "shop/", "./db", "x/*.yaml", "*.json"], "app shop db x manifests"),
        (["a/install.yaml", "b/install.yaml", "c/other.yml"], "a-install b-install other"),
        (["a/v1/x.yaml", "b/v1/x.yaml"], "a-v1-x b-v1-x"),
        (["a/x.yaml", "a/x.json"], "x x-2"),
        (["metallb", "mine/metallb.yaml", "dns.yaml"], "metallb mine-metallb dns-2"),
        (["Café Menü.YAML", "日本語.yaml"], "cafe-menu addon"),
        (
            ["https://u:p@example.test/quick.yaml?token=t", "https://example.test:8/"],
            "quick example.test-8",
        ),
        (["https://example.test/o/r.git//config/default?ref=v1"], "default"),
        ([{"helm": {"chart": "oci://example.test/c/redis:1.2"}}], "redis"),
        ([{"helm": {"chart": "web-ui-1.2.3.tgz"}}, {"a.yaml": "x"}], "web-ui a"),
    ],
)
def test_shorthands_are_named_after_their_paths(work, listed, expected):
    assert " ".join(addon.name for addon in work.load({"addons": listed}).addons) == expected


def test_names_are_unique_and_well_formed_whatever_the_paths(work):
    rng = random.Random(2)
    steps = ["a", "b", "a-b", "A", "..", "é", "_", "2", "dns", "x" * 60, "*", "a.b"]
    for _ in range(20):
        paths = ["/".join(rng.choices(steps, k=rng.randint(1, 3))) + ".yaml" for _ in range(20)]
        names = {addon.name for addon in work.load({"addons": paths}).addons}
        assert len(names - {"dns"}) == len(paths)
        assert all(re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,62}", name) for name in names)


@pytest.fixture
def chain(work):
    work.write("org/base/audit.yaml", "")
    work.write(
        "org/base/addons.yaml",
        """
        base: example.test/node:v1.31.0
        vars: {domain: org.test, size: {cpu: 1, memory: 1Gi}}
        addons:
          - metallb
          - policy.yaml
          - name: shop
            helm: {chart: c/shop, values: {a: 1, host: "${vars.domain}"}, valuesFiles: [v.yaml]}
            namespace: shop
            patches: [{patch: {a: 1}}]
          - {name: old, script: "echo ${vars.undefined}"}
        images: {extra: [a:1], skip: [big]}
        files: [{from: audit.yaml, to: /etc/audit.yaml}, {from: audit.yaml, to: /etc/kept}]
        """,
    )
    work.write("org/addons.yaml", "extends: base/addons.yaml\naddons: [{name: old, enabled: no}]")


def test_extends_merges_by_name_and_keeps_each_files_paths(work, chain):
    config = work.load("""
        extends: org/addons.yaml
        kubernetes: 1.30
        vars: {domain: team.test, size: {cpu: 2}}
        addons:
          - mine.yaml
          - name: shop
            helm: {values: {a: 2}, valuesFiles: [v.yaml]}
            patches: [{patch: {a: 2}}]
          - {catalog: metallb, enabled: false}
        images: {extra: [b:1, a:1]}
        files: [{from: addons.yaml, to: /etc/audit.yaml}]
    """)
    policy, shop, mine = config.addons
    assert (policy.sources[0].folder, mine.sources[0].folder) == (Path("org/base"), Path())
    chart = shop.sources[0]
    assert (chart.folder, chart.values) == (Path("org/base"), {"a": 2, "host": "team.test"})
    assert chart.values_files == (Path("org/base/v.yaml"), Path("v.yaml"))
    assert (shop.namespace, shop.vars["size"]) == ("shop", {"cpu": 2, "memory": "1Gi"})
    assert [patch.patch for patch in shop.patches] == [{"a": 1}, {"a": 2}]
    assert config.base.reference.startswith("kindest/node:v1.30.")
    assert (config.images.extra, config.images.skip) == (("a:1", "b:1"), ("big",))
    assert [str(file.source) for file in config.files] == ["addons.yaml", "org/base/audit.yaml"]


def test_another_source_replaces_the_inherited_one_in_place(work, chain):
    config = work.load("""
        extends: org/addons.yaml
        addons:
          - {name: shop, manifests: shop/}
          - {name: metallb, script: echo}
          - {name: policy, enabled: false}
        images: false
    """)
    metallb, shop = config.addons
    assert (metallb.catalog, metallb.sources, metallb.patches) == (None, (), ())
    assert (shop.sources[0].pattern, shop.namespace) == ("shop/", "shop")
    assert (config.images.extra, config.images.skip) == ((), ("*",))


def test_faults_of_extends_are_named(work, chain):
    (typo,) = work.problems("extends: org/addons.yaml\naddons: [{name: shopp, enabled: false}]")
    assert "did you mean `shop`?" in typo
    assert "addons.yaml:1: gone.yaml does not exist" in work.problems("extends: gone.yaml")[0]
    work.write("org/base/addons.yaml", "extends: ../../addons.yaml")
    (circle,) = work.problems("extends: org/addons.yaml")
    assert "addons.yaml -> org/addons.yaml -> org/base/addons.yaml -> addons.yaml" in circle


@pytest.mark.parametrize("name", catalog.names())
def test_a_catalog_addon_loads_with_what_it_needs(work, name):
    listed = catalog.entry(name, "1.34", None)
    config = work.load({"kubernetes": "1.34", "addons": [name]})
    assert config.addons[-1].catalog == f"{name}@{listed.version}"
    assert set(config.addons[-1].needs) <= {"dns", "nodes", *(a.name for a in config.addons)}
    assert config.images.extra == listed.images


def test_the_users_settings_lie_on_top_of_the_catalogs(work):
    cilium, metallb, _ = work.load("""
        addons:
          - {name: net, catalog: cilium, helm: {values: {operator: {b: 3}}}}
          - {catalog: metallb, needs: [net], patches: [{patch: {b: 3}}]}
          - envoy-gateway
    """).addons
    chart = cilium.sources[0]
    assert (chart.chart, chart.values["operator"]) == ("cilium", {"replicas": 1, "b": 3})
    own = catalog.entry("metallb", None, None).addon["patches"]
    assert [patch.patch for patch in metallb.patches] == [*(p["patch"] for p in own), {"b": 3}]
    assert metallb.needs == ("net",)
    assert work.load().images.extra
    assert work.load("addons: [envoy-gateway]\nimages: {skip: ['*/envoy']}").images.extra == ()


@pytest.mark.parametrize(
    "text",
    [
        "addons: [{catalog: metallb, manifests: [vendor/metallb.yaml]}]",
        "extends: org.yaml\naddons: [{name: metallb, manifests: vendor/metallb.yaml}]",
    ],
)
def test_a_catalog_entry_takes_a_copy_of_its_manifest_and_keeps_its_settings(work, text):
    work.write("org.yaml", "addons: [metallb]")
    (plain,), (copied,) = work.load("addons: [metallb]").addons, work.load(text).addons
    copy, pool = copied.sources
    assert (copy.pattern, copy.folder) == ("vendor/metallb.yaml", Path())
    assert pool.text == plain.sources[1].text
    assert (copied.name, copied.catalog, copied.needs) == ("metallb", plain.catalog, ())
    assert [one.patch for one in copied.patches] == [one.patch for one in plain.patches] != []


@pytest.mark.parametrize(
    ("helm", "chart", "repo"),
    [
        ({"chart": "vendor/cilium.tgz"}, "vendor/cilium.tgz", None),
        ({"chart": "cilium.tgz"}, "cilium.tgz", None),
        ({"repo": "oci://mirror.test/charts"}, "cilium", "oci://mirror.test/charts"),
    ],
)
def test_a_catalog_entry_takes_a_copy_of_its_chart_and_keeps_its_values(work, helm, chart, repo):
    work.write("org.yaml", "addons: [cilium]")
    beside = {"addons": [{"catalog": "cilium", "helm": helm}]}
    for text in (beside, {"extends": "org.yaml", "addons": [{"name": "cilium", "helm": helm}]}):
        (addon,) = work.load(text).addons
        (source,) = addon.sources
        assert (source.chart, source.repo, addon.phase) == (chart, repo, "network")
        assert source.values["ipam"] == {"mode": "kubernetes"}


def test_a_copy_serves_only_its_own_entry_and_kind(work):
    (problem,) = work.problems("addons: [{catalog: metallb, helm: {chart: c/lb}}]")
    assert "metallb is installed from `manifests`, so it takes no `helm`" in problem
    work.write("org.yaml", "addons: [{name: lb, catalog: metallb, manifests: copy.yaml}]")
    (other,) = work.load("extends: org.yaml\naddons: [{name: lb, catalog: kyverno}]").addons
    assert "kyverno" in other.sources[0].url


def test_a_need_that_is_switched_off_is_dropped(work):
    config = work.load("""
        addons:
          - {name: a, manifests: a.yaml, enabled: false}
          - {name: b, manifests: b.yaml, start: manual}
          - {name: c, manifests: c.yaml, needs: [a, b, dns]}
          - {name: d, manifests: d.yaml, needs: [a]}
    """)
    assert [addon.needs for addon in config.addons] == [None, ("b", "dns"), ()]
    assert [addon.start for addon in config.addons] == ["manual", "boot", "boot"]


def test_wait_adds_checks_and_exempts_objects(work):
    (addon,) = work.load("""
        addons:
          - manifests: a.yaml
            wait:
              - {ignore: registration/lazy}
              - {resource: deployment/web, condition: Available}
              - {ignore: pods, selector: a=b, namespace: db}
    """).addons
    assert [(i.resource, i.selector, i.namespace, i.at.line) for i in addon.ignored] == [
        ("registration/lazy", None, None, 4),
        ("pods", "a=b", "db", 6),
    ]
    assert [(w.resource, w.at.line) for w in addon.extra_waits] == [("deployment/web", 5)]
    assert addon.wait


def test_a_patch_is_text_data_or_a_file(work):
    work.write("patch.yaml", "a: 1\n---\nb: ${vars.v}\n")
    config = work.load("""
        vars: {v: "x: [y"}
        addons:
          - manifests: a.yaml
            patches:
              - path: patch.yaml
              - patch: |
                  c: ${vars.v}
              - patch: {mode: 0644}
    """)
    bodies = [patch.patch for patch in config.addons[0].patches]
    assert bodies == [{"a": 1}, {"b": "x: [y"}, {"c": "x: [y"}, {"mode": 0o644}]
