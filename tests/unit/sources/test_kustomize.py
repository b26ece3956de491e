import re
import shutil

import pytest
import yaml

from nodeimg.config.git_urls import parse_remote
from nodeimg.support.cache import digest_of
from tests.support.cli import run
from tests.support.published import commit
from tests.support.workspace import config_map, names

pytestmark = pytest.mark.usefixtures("tools")

REMOTE = {
    "base/kustomization.yaml": "resources: [map.yaml]\n",
    "base/map.yaml": config_map("far", value="one"),
    "deploy/ci/kustomization.yaml": "resources: [../../base]\nnamePrefix: ci-\n",
}
PATCHER = """\
apiVersion: builtin
kind: PatchTransformer
metadata: {{name: {0}}}
path: {0}
target: {{name: near}}
"""
OVERLAY = {
    "base/kustomization.yml": "resources: [sub/map.yaml]\n",
    "base/sub/map.yaml": config_map("near", value="EDIT"),
    "part/kustomization.yaml": {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "patches": [{"path": "patch.yaml"}],
    },
    "part/patch.yaml": config_map("near", part="EDIT"),
    "plugins/kustomization.yaml": "resources: [patcher.yaml]\n",
    "plugins/patcher.yaml": PATCHER.format("by-folder.yaml"),
    "ci/kustomization.yaml": {
        "resources": ["../base"],
        "components": ["../part"],
        "commonAnnotations": {"path": "http://127.0.0.1/not-a-reference"},
        "configMapGenerator": [{"name": "made", "files": ["k=a b.txt", "c"], "envs": [".env"]}],
        "transformers": ["patcher.yaml", "../plugins", PATCHER.format("by-inline.yaml")],
    },
    "ci/a b.txt": "EDIT",
    "ci/c": "EDIT",
    "ci/.env": "E=EDIT\n",
    "ci/patcher.yaml": PATCHER.format("by-file.yaml"),
    **{
        f"ci/by-{way}.yaml": f"- {{op: add, path: /data/{way}, value: EDIT}}\n"
        for way in ("file", "folder", "inline")
    },
}


def test_an_edit_to_any_file_that_it_reads_gives_kustomizes_own_result(work):
    for name, content in OVERLAY.items():
        work.write(name, content)
    outputs = {work.fetch("ci/").manifests[0].data}
    edited = [name for name, content in OVERLAY.items() if "EDIT" in str(content)]
    for name in edited:
        work.write(name, OVERLAY[name].replace("EDIT", "edited"))
        outputs.add(output := work.fetch().manifests[0].data)

    assert output.decode() == run("kustomize", "build", "ci").stdout
    assert len(outputs) == len(edited) + 1


def test_kubectl_stands_in_and_a_warm_build_needs_neither(work, only_tools, monkeypatch):
    for name, content in REMOTE.items():
        work.write(name, content)
    only_tools(kubectl="kubectl")
    assert names(work.objects({"kustomize": "deploy/ci"})) == ["ci-far"]
    only_tools()
    work.write("deploy/ci/README.md", "not an input")
    assert names(work.objects("deploy/ci/kustomization.yaml")) == ["ci-far"]
    assert "needs kustomize, which is not on PATH" in work.failure("base/")


def test_a_linked_base_finds_its_own_neighbours(work):
    for name, content in REMOTE.items():
        work.write(f"far/{name}", content)
    work.write("mine/kustomization.yaml", "resources: [link]\n")
    (work.path / "mine/link").symlink_to("../far/deploy/ci")
    assert names(work.objects("mine/")) == ["ci-far"]
    work.write("far/base/kustomization.yaml", "resources: [../base/map.yaml]\n")
    work.write("mine/kustomization.yaml", "resources: [../../work/far/base]\n")
    assert names(work.objects("mine/")) == names(work.objects("far/base/")) == ["far"]


@pytest.mark.parametrize(
    ("kustomization", "expected"),
    [
        ("resources: [gone.yaml]", "ci/gone.yaml, named by a kustomization, does not exist"),
        ("resources: [../outside.yaml]", "is not in or below"),
        ("resources: [../plain]", "plain has no kustomization.yaml"),
        ("resources: [.]", "cycle"),
        ("resources: [", "ci/kustomization.yaml:"),
        ("resourcez: []", 'unknown field "resourcez"'),
        ("patches: [{path: gone.yaml}]", "gone.yaml"),
        (
            "secretGenerator: [{name: s, literals: ['a=${vars.a}']}]",
            "encodes ${vars.a} in Secret s-",
        ),
        ("helmCharts: [{name: x}]", "ci/kustomization.yaml:1: `helmCharts`"),
    ],
)
def test_a_faulty_kustomization_is_explained(work, cache, kustomization, expected):
    work.write("outside.yaml", config_map("outside"))
    work.write("plain/map.yaml", config_map("plain"))
    work.write("ci/kustomization.yaml", kustomization)
    message = work.failure({"kustomize": "ci"})
    assert expected in message
    assert str(cache) not in message


def test_a_git_ref_is_pinned_to_its_commit(work, site, cache):
    first = commit(site.root / "org/app.git", REMOTE)
    url = site.url("org/app.git")
    fetched = work.fetch({"kustomize": f"{url}//deploy/ci?ref=v1"})
    assert work.lock["git"] == {f"{url} v1": first}
    assert (fetched.origins[0].location, fetched.origins[0].digest) == (f"{url}//deploy/ci", first)

    second = commit(site.root / "org/app.git", {"base/map.yaml": config_map("far", value="two")})
    site.requests.clear()
    assert work.fetch(locked=True) == work.fetch(offline=True) == fetched
    shutil.rmtree(cache)
    assert "--offline" in work.failure(offline=True)
    assert site.requests == []
    assert work.fetch(locked=True) == fetched

    assert work.objects(update=["ci"])[0]["data"] == {"value": "two"}
    assert work.lock["git"] == {f"{url} v1": second}
    assert work.objects(f"{url}/base?ref={first}")[0]["data"] == {"value": "one"}


def test_a_pinned_commit_that_is_gone_shows_both_hashes(work, site, cache):
    old = commit(site.root / "app.git", REMOTE)
    work.fetch({"kustomize": site.url("app.git//base?ref=main")})
    shutil.rmtree(site.root / "app.git")
    shutil.rmtree(cache)
    new = commit(site.root / "app.git", {**REMOTE, "more": ""})
    message = work.failure()
    assert old in message
    assert new in message


def test_remote_bases_of_a_local_folder_are_pinned_and_cached(work, site, cache):
    text = config_map("served")
    file = site.put("served.yaml", text)
    inner = commit(site.root / "inner.git", REMOTE)
    nested = f"resources: ['{site.url('inner.git//base?ref=v1')}']\n"
    outer = commit(site.root / "outer.git", {"kustomization.yaml": nested})
    work.write("ci/kustomization.yaml", {"resources": [site.url("outer.git"), file]})

    assert names(work.objects("ci/")) == ["far", "served"]
    assert sorted(work.lock["git"].values()) == sorted([inner, outer])
    assert work.lock["urls"] == {file: digest_of(text.encode())}

    site.requests.clear()
    with (work.path / "ci/kustomization.yaml").open("a") as kustomization:
        kustomization.write("namePrefix: x-\n")
    assert names(work.objects(offline=True)) == ["x-far", "x-served"]
    shutil.rmtree(cache)
    assert "--offline" in work.failure(offline=True)
    assert site.requests == []


def test_a_repository_cannot_read_the_users_files(work, site):
    repository = site.root / "app.git"
    repository.mkdir(parents=True)
    (repository / "key").symlink_to(work.write("private.txt", "private"))
    commit(repository, {"kustomization.yaml": "configMapGenerator: [{name: a, files: [key]}]"})
    assert "key leads out of the repository" in work.failure({"kustomize": site.url("app.git")})


def test_a_wrong_ref_folder_or_repository_is_explained(work, site):
    commit(site.root / "app.git", REMOTE)
    for target, expected in [
        ("app.git//base?ref=v9", "couldn't find remote ref v9"),
        ("app.git//base?ref=--all", "--all"),
        ("app.git//gone?ref=v1", "has no folder gone at v1"),
        ("app.git//deploy?ref=v1", "app.git//deploy has no kustomization.yaml"),
        ("none.git//base?ref=v1", "not found"),
        ("page", "not the URL of a git repository"),
    ]:
        assert expected in work.failure({"kustomize": site.url(target)})


def test_inside_a_git_hook_the_users_repository_is_left_alone(work, site, monkeypatch):
    commit(site.root / "app.git", REMOTE)
    monkeypatch.setenv("GIT_DIR", str(work.path / "mine.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(work.path / "index"))
    assert names(work.objects({"kustomize": site.url("app.git//base")})) == ["far"]
    assert sorted(path.name for path in work.path.iterdir()) == ["addons.lock", "addons.yaml"]


@pytest.mark.parametrize(
    ("text", "repository", "folder", "ref"),
    [
        ("github.com/o/r/a/b?ref=v1", "https://github.com/o/r", "a/b", "v1"),
        ("https://example.test/o/r/a?version=v1&timeout=9", "https://example.test/o/r", "a", "v1"),
        ("https://example.test/g/sub/r//a/", "https://example.test/g/sub/r", "a", ""),
        ("git::https://example.test/g/sub/r.git/a", "https://example.test/g/sub/r.git", "a", ""),
        ("https://example.test/o/p/_git/r/a", "https://example.test/o/p/_git/r", "a", ""),
        ("git@example.test:o/r.git//a?ref=x/y", "git@example.test:o/r.git", "a", "x/y"),
        ("ssh://git@example.test:22/o/r//a", "ssh://git@example.test:22/o/r", "a", ""),
        ("file:///srv/git/r//a", "file:///srv/git/r", "a", ""),
    ],
)
def test_git_urls_split_as_in_kustomize(text, repository, folder, ref):
    remote = parse_remote(text)
    assert (remote.repository, remote.folder, remote.ref) == (repository, folder, ref)


def test_a_url_that_may_be_a_file_or_a_repository_is_tried_both_ways(work, site, cache):
    first = commit(site.root / "team/app", REMOTE)
    gitlab = "api/v4/projects/7/repository/files/deploy%2Fapp.yaml/raw"
    for path, name in [(gitlab, "gitlab"), ("get/latest", "short"), ("files/app", "with-ref")]:
        site.put(path, config_map(name))
    paths = ["team/app/base", f"{gitlab}?ref=main", "get/latest", "files/app?ref=main"]
    work.write("ci/kustomization.yaml", {"resources": [site.url(path) for path in paths]})

    fetched = work.fetch("ci/")

    assert sorted(names(work.objects())) == ["far", "gitlab", "short", "with-ref"]
    assert work.lock["git"] == {site.url("team/app HEAD"): first}
    site.requests.clear()
    assert work.fetch() == work.fetch(offline=True) == fetched
    assert site.requests == []
    shutil.rmtree(cache)
    assert work.fetch(locked=True) == fetched
    work.write("ci/kustomization.yaml", {"resources": [site.url("team/none")]})
    message = work.failure()
    assert "the server answered 404" in message
    assert "team/none at HEAD" in message


MARK = "hunter<2> 'of' the-marker"
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "s"},
    "stringData": {"a": MARK},
}


@pytest.mark.parametrize(
    ("kustomization", "secret"),
    [
        ({"resources": ["s.yaml"]}, {**SECRET, "metadata": {}}),
        ({"resources": ["s.yaml"]}, {**SECRET, "kind": None}),
        ({"resources": ["s.yaml"], "patches": [{"patch": yaml.dump(SECRET) + "\t["}]}, SECRET),
        ({"patches": [{"patch": yaml.dump({"stringData": {"a": MARK}})}]}, SECRET),
        (
            {"patches": [{"patch": yaml.dump([{"path": "/data/a", "value": MARK, "op": "add"}])}]},
            SECRET,
        ),
        ({"secretGenerator": [{"name": "s", "literals": [MARK]}]}, SECRET),
        ({"secretGenerator": [{"name": "s", "literals": [f"a={MARK}", f"a={MARK}"]}]}, SECRET),
        ({"secretGenerator": [{"name": "s", "envs": ["s.yaml"]}]}, b"a=\xff" + MARK.encode()),
    ],
)
def test_no_failure_quotes_a_secrets_value(work, kustomization, secret):
    work.write("ci/kustomization.yaml", kustomization)
    work.write("ci/s.yaml", secret)
    message = work.failure("ci/")
    assert "kustomize failed" in message
    assert not re.search("hunter|marker|104 117 110", message)
