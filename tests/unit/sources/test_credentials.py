"""A token in a URL or a header goes to its own server, and nowhere else."""

import pytest

from tests.support.cli import nodeimg
from tests.support.images import image_of
from tests.support.markers import holders, holds
from tests.support.published import commit, publish_charts, require_token
from tests.support.sample_images import NODE_LAYER
from tests.support.workspace import config_map

pytestmark = pytest.mark.usefixtures("tools")

TOKEN = "t0ken-5f2a9c"


@pytest.fixture
def addons(work, site, monkeypatch):
    """One addon for each way that a token can be given."""
    monkeypatch.setenv("TOKEN", TOKEN)
    for name in ("user", "query", "header", "variable", "base"):
        site.put(f"{name}.yaml", config_map(name))
    publish_charts(site, "1.0.0")
    files = {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": config_map("git")}
    commit(site.root / "app.git", files)
    require_token(site, TOKEN)
    login = f"ci:{TOKEN}"
    work.write("ci/kustomization.yaml", {"resources": [site.url(f"base.yaml?token={TOKEN}")]})
    return [
        site.url("user.yaml", login),
        site.url(f"query.yaml?token={TOKEN}"),
        {"url": site.url("header.yaml"), "headers": {"Private-Token": TOKEN}},
        {"url": site.url("variable.yaml"), "headers": {"Authorization": "Bearer ${TOKEN}"}},
        {"name": "a", "helm": {"repo": site.url("charts", login), "chart": "shop"}},
        {
            "name": "b",
            "helm": {"repo": site.url(f"charts?t={TOKEN}"), "chart": "shop", "version": "1"},
        },
        {"name": "c", "helm": {"chart": site.url(f"charts/shop-1.0.0.tgz?sig={TOKEN}")}},
        {"kustomize": site.url("app.git?ref=v1", login)},
        "ci/",
    ]


def test_a_token_is_in_no_layer_label_lock_cache_or_log(work, addons, registry, cache, site):
    base = registry.push("node:v1.34.3", image_of([NODE_LAYER]))
    work.write("addons.yaml", {"base": base, "addons": addons})
    env = {"DOCKER_HOST": f"unix://{work.path}/none.sock"}
    flags = ("--platform", "linux/amd64", "--json")

    built = nodeimg("build", "-t", "node:test", "-o", "image.tar", *flags, env=env)
    site.requests.clear()
    rendered = nodeimg("render", "-o", "context", "--locked", *flags, env=env)

    assert site.requests == []
    work.write("log", built.stdout + built.stderr + rendered.stdout + rendered.stderr)
    assert site.url("query.yaml") in (work.path / "context/Dockerfile").read_text()
    assert holds((work.path / "image.tar").read_bytes(), "variable")
    typed_by_the_user = [work.path / "addons.yaml", work.path / "ci/kustomization.yaml"]
    assert holders(TOKEN, work.path, cache) == typed_by_the_user


@pytest.mark.parametrize("status", [403, 404])
def test_a_token_is_in_no_message(work, addons, site, status):
    site.guard = lambda _: (status, {}, b"")
    for addon in addons:
        for flags in ({}, {"offline": True}, {"locked": True}):
            message = work.failure(addon, **flags)
            assert site.host in message
            assert TOKEN not in message


def test_a_token_is_in_no_message_about_the_config(work):
    url = f"https://ci:{TOKEN}@example.test/a.yaml?token={TOKEN}"
    for config in [
        {"addons": url},
        {"addons": [{"name": url, "manifests": {"url": url}}]},
        {"addons": [{url: None}, {"url": url, "sha256": url, "headers": [url]}]},
        {"addons": [{"catalog": url}, {"name": "a", "needs": url, "phase": url}]},
        {"addons": [url.replace("https", "ftp"), url.replace("https://", "")]},
        {"extends": url},
        {"base": url.partition("?")[0], "images": {"extra": [url.partition("?")[0]]}},
    ]:
        assert TOKEN not in str(work.problems(config))


def test_a_token_follows_no_redirect_or_index_to_another_host(work, addons, site, other_site):
    def moved(request):
        return 302, {"Location": other_site.url(request.path[1:].partition("?")[0])}, b""

    other_site.root = site.root
    paths = ("user.yaml", "query.yaml", "header.yaml", "variable.yaml", "base.yaml")
    site.answers = {f"/{path}": moved for path in (*paths, "charts/shop-1.0.0.tgz")}
    for addon in addons:
        assert not any(manifest.public for manifest in work.fetch(addon).manifests)
    index = site.root / "charts/index.yaml"
    index.write_text(index.read_text().replace("- shop-", f"- {other_site.url('charts/shop-')}"))
    for addon in addons[4:6]:
        work.fetch(addon, update=True)

    assert len(other_site.requests) == 10
    for request in other_site.requests:
        assert TOKEN not in f"{request.path} {request.headers}"
        assert "Authorization" not in request.headers
