import json
from pathlib import Path

import pytest
import yaml

from nodeimg.config import catalog, starter
from nodeimg.config.load import load_config
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress
from tests.support.cli import nodeimg

DOCS = Path(__file__).parents[3] / "docs" / "catalog.md"


def load(tmp_path, text):
    (tmp_path / "addons.yaml").write_text(text)
    return load_config(str(tmp_path / "addons.yaml"), progress=Progress())


@pytest.mark.parametrize("name", catalog.names())
def test_every_version_is_an_addon_that_a_user_could_write(tmp_path, name):
    for release in catalog.listing(name).releases:
        entry = catalog.entry(f"{name}@{release.version}", release.oldest, None)
        text = yaml.safe_dump({"addons": [entry.addon]})
        assert release.version in text
        assert [addon.name for addon in load(tmp_path, text).addons] == [name]
        assert "${version" not in text + str(entry.images)
        assert entry.warning is None


@pytest.mark.parametrize("name", catalog.names())
def test_the_default_is_never_too_new_for_the_base(name):
    listing = catalog.listing(name)
    for minor in range(30, 38):
        kubernetes = f"1.{minor}.0"
        default = listing.default(kubernetes)
        assert default.supports(kubernetes) or default == listing.releases[0]
        assert catalog.entry(name, kubernetes, None).warning is None
    assert listing.default("1.30").supports("1.30")


@pytest.mark.parametrize("name", catalog.names())
def test_the_docs_list_each_version_with_its_range(name):
    row = next(line for line in DOCS.read_text().splitlines() if line.startswith(f"| `{name}`"))
    assert all(f"{r.version} ({r.kubernetes})" in row for r in catalog.listing(name).releases)


@pytest.mark.parametrize(
    ("wanted", "kubernetes", "version"),
    [
        ("gateway-api", "1.30.3", "1.4.1"),
        ("gateway-api", "1.31", "1.6.1"),
        ("cert-manager@1.18", "1.30", "1.18.6"),
        ("cert-manager@v1.18.2", "1.30", "1.18.2"),
        ("cert-manager@1.99.0-beta.1", "1.30", "1.99.0-beta.1"),
    ],
)
def test_which_version_is_taken(wanted, kubernetes, version):
    entry = catalog.entry(wanted, kubernetes, None)
    assert (entry.version, entry.warning) == (version, None)
    assert f"/v{version}/" in entry.addon["manifests"][0]


def test_a_checksum_serves_only_its_own_version():
    assert len(catalog.entry("metallb@0.15.3", "1.34", None).addon["manifests"][0]["sha256"]) == 64
    assert catalog.entry("metallb@0.15.2", "1.34", None).addon["manifests"][0].endswith(".yaml")


@pytest.mark.parametrize(
    ("wanted", "kubernetes", "warning"),
    [
        ("gateway-api@1.6.1", "1.30", "1.31 and later, not 1.30; gateway-api@1.4.1 does"),
        ("kyverno", "1.27", "supports Kubernetes 1.30 to 1.33, not 1.27"),
        ("knative-serving@1.22.1", "1.34", "gets the parts of 1.21.3: kourier 1.21.1"),
        ("envoy-gateway@1.7.0", "1.34", "add its own to images.extra"),
    ],
)
def test_a_version_that_may_not_work_warns(wanted, kubernetes, warning):
    assert warning in catalog.entry(wanted, kubernetes, None).warning


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("argocd", "Did you mean argo-cd?"),
        ("nginx", "Did you mean ingress-nginx?"),
        ("MetalLB", "Did you mean metallb?"),
        ("../action", "nodeimg catalog"),
        ("metallb@", "Take one of 0.16.1"),
        ("metallb@0.12.1", "fits 0.13.0 and later"),
        ("metallb@0.3", "Take one of 0.16.1"),
        ("metallb@0.16.1/../../x", "Take one of 0.16.1"),
    ],
)
def test_mistakes_are_named(wanted, message):
    with pytest.raises(NodeimgError) as caught:
        catalog.entry(wanted, "1.34", None)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "pair",
    [
        "calico, cilium",
        "ingress-nginx, contour",
        "gateway-api, envoy-gateway",
        "traefik, knative-serving",
        "kube-prometheus-stack, prometheus-operator-crds",
    ],
)
def test_rivals_are_refused(tmp_path, pair):
    with pytest.raises(NodeimgError, match=f"{pair.replace(',', ' and')} both provide"):
        load(tmp_path, f"addons: [{pair}]")


@pytest.mark.parametrize(
    ("name", "without", "first_with", "setting"),
    [
        ("metallb", "0.14.3", "0.14.4", "--ignore-exclude-lb"),
        ("metrics-server", "0.6.4", "0.7.0", "--kubelet-request-timeout"),
        ("cert-manager", "1.9.2", "1.10.0", "cert-manager-webhook"),
        ("cloudnative-pg", "1.25.0", "1.25.1", "startupProbe"),
    ],
)
def test_a_patch_comes_with_the_version_that_it_fits(name, without, first_with, setting):
    assert setting not in str(catalog.entry(f"{name}@{without}", None, None).addon)
    assert setting in str(catalog.entry(f"{name}@{first_with}", None, None).addon)


def test_istio_brings_its_base_and_the_proxy_of_its_version(tmp_path):
    config = load(tmp_path, "addons: [{catalog: istio@1.29.2, start: manual, needs: [dns]}]")
    base, istio = config.addons
    assert (base.name, base.sources[0].version, base.start) == ("istio-base", "1.29.2", "manual")
    assert istio.needs == ("dns", "istio-base")
    assert config.images.extra == ("docker.io/istio/proxyv2:1.29.2",)


def test_a_base_that_the_user_lists_or_switches_off_is_not_brought(tmp_path):
    _, istio = load(tmp_path, "addons: [{name: crds, catalog: istio-base}, istio]").addons
    assert istio.needs == ("crds",)
    (istio,) = load(tmp_path, "addons: [{catalog: istio-base, enabled: false}, istio]").addons
    assert istio.needs == ()


def test_a_users_checks_add_to_the_entrys_and_ignore_drops_one(tmp_path):
    def checked(wait):
        (keda,) = load(tmp_path, f"addons: [{{catalog: keda, wait: {wait}}}]").addons
        return [check.resource for check in keda.extra_waits]

    own = "validatingwebhookconfiguration/keda-admission"
    assert checked("[{resource: a/b, condition: Ready}]") == [own, "a/b"]
    assert checked(f"[{{ignore: {own}}}]") == checked("false") == []


def test_the_starter_files_load_and_leave_tuning_to_the_node(tmp_path):
    config = load(tmp_path, starter.addons_yaml(["traefik", "cilium"], "schema.json"))
    kind = yaml.safe_load(starter.kind_yaml(config.addons))
    assert [port["hostPort"] for port in kind["nodes"][0]["extraPortMappings"]] == [80, 443]
    assert kind["networking"] == {"disableDefaultCNI": True}
    assert "kubeadmConfigPatches" not in kind


def test_envoy_gateway_preloads_its_proxy(tmp_path):
    config = load(tmp_path, "addons: [envoy-gateway@1.9.0]")
    assert config.images.extra == ("docker.io/envoyproxy/envoy:distroless-v1.39.0",)


def test_the_command_lists_the_versions_for_a_kubernetes():
    listed = json.loads(nodeimg("catalog", "--kubernetes", "1.30", "--json").stdout)["addons"]
    versions = {addon["name"]: addon["version"] for addon in listed}
    assert list(versions) == catalog.names()
    assert versions["gateway-api"] == "1.4.1"


def test_what_the_command_shows_can_be_pasted():
    shown = nodeimg("catalog", "metallb").stdout.partition("stands for:")[2]
    assert yaml.safe_load(shown) == {"addons": [catalog.entry("metallb", None, None).addon]}
