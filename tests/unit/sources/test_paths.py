import os

import pytest

from nodeimg.sources.model import Manifest
from nodeimg.sources.objects import read_manifest
from nodeimg.support.errors import Location
from tests.support.workspace import config_map, names


@pytest.fixture
def folder(work):
    for name in ("b.yml", "a.yaml", "sub/c.YAML", ".hidden/d.yaml", ".e.yaml", "é [1].json"):
        work.write(f"my addons/{name}", config_map(name))
    work.write("my addons/README.md", "# Notes: [")
    return work.path / "my addons"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("my addons/", ["a.yaml", "b.yml", "sub/c.YAML", "é [1].json"]),
        ("my addons/*", ["a.yaml", "b.yml", "sub/c.YAML", "é [1].json"]),
        ("**", ["a.yaml", "b.yml", "sub/c.YAML", "é [1].json"]),
        ("my addons/*.y*ml", ["a.yaml", "b.yml"]),
        ("my addons/**/[a-c].YAML", ["sub/c.YAML"]),
        ("my addons/é [1].json", ["é [1].json"]),
        ("my addons/.e.yaml", [".e.yaml"]),
    ],
)
def test_a_path_gives_its_manifests_in_order(work, folder, pattern, expected):
    objects = work.objects(pattern)
    assert names(body for body in objects if "kind" in body) == expected


def test_only_what_a_folder_or_glob_took_in_is_swept(work, folder):
    manifests = work.fetch({"manifests": ["my addons/a.yaml", "my addons/sub"]}).manifests
    assert [(str(one.at), one.swept) for one in manifests] == [
        ("my addons/a.yaml", False),
        ("my addons/sub/c.YAML", True),
    ]


def test_links_are_followed_but_not_in_circles(work):
    work.write("elsewhere/a.yaml", config_map("a"))
    (work.path / "m").mkdir()
    (work.path / "m/link").symlink_to("../elsewhere")
    (work.path / "m/up").symlink_to("..")
    assert names(work.objects("m/")) == ["a"]


def test_an_origin_holds_no_absolute_path(work, folder):
    assert work.fetch(str(folder)).origins[0].location == "my addons"
    outside = work.write("../outside.yaml", config_map("a"))
    assert work.fetch(str(outside)).origins[0].location == "outside.yaml"
    assert work.fetch("../outside.yaml").origins[0].location == "../outside.yaml"


def test_what_cannot_be_read_as_manifests_is_explained(work, folder):
    work.write("charts/x/Chart.yaml", "name: x")
    work.write("overlays/ci/kustomization.yaml", "resources: []")
    work.write("docs/README.md", "")
    os.mkfifo(work.write("pipes/a.txt", "").with_suffix(".yaml"))
    os.truncate(work.write("huge.yaml", ""), (64 << 20) + 1)
    for pattern, expected in [
        ("my addons/aa.yaml", "does not exist\n  Did you mean my addons/a.yaml?"),
        ("my addons\\a.yaml", "Separate folders with /"),
        ("docs/", "docs has no .yaml, .yml, .json file"),
        ("*.json", "has no .yaml"),
        ("charts/", "charts/x is a Helm chart"),
        ("overlays/", "overlays/ci holds a kustomization"),
        ("pipes/", "pipes/a.yaml is not a regular file"),
        ("huge.yaml", "larger than 64 MiB"),
    ]:
        assert expected in work.failure(pattern)


def test_a_glob_takes_the_files_beside_a_kustomization(work):
    work.write("m/kustomization.yaml", "resources: []")
    work.write("m/a.yaml", config_map("a"))
    assert names(work.objects("m/*.yaml")) == ["a"]


@pytest.mark.parametrize("pattern", ["m/", "m/**", "m/**/*.yaml", "m/*/**/*.yaml"])
def test_folders_that_all_link_to_each_other_give_each_file_once(work, pattern):
    folders = "abcdefghijkl"
    for name in folders:
        work.write(f"m/{name}/map.yaml", config_map(name))
        for other in (*folders, "..", "self"):
            target = "to-self" if other == "self" else f"../{other}"
            (work.path / f"m/{name}/to-{other}").symlink_to(target)
    assert sorted(names(work.objects(pattern))) == list(folders)


def test_a_git_lfs_pointer_is_called_one(work, site):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    for name in ("m/crds.yaml", "shop.tgz", "chart/charts/db.tgz", "k/crds.yaml"):
        work.write(name, pointer)
    work.write("chart/Chart.yaml", "name: a\nversion: 1.0.0")
    work.write("k/kustomization.yaml", "resources: [crds.yaml]")
    for addon, name in [
        ("m/", "m/crds.yaml"),
        ("k/", "k/crds.yaml"),
        (site.put("crds.yaml", pointer), site.url("crds.yaml")),
        ({"helm": {"chart": "shop.tgz"}}, "shop.tgz"),
        ({"helm": {"chart": "chart"}}, "chart/charts/db.tgz"),
        ({"helm": {"chart": "chart", "valuesFiles": ["m/crds.yaml"]}}, "m/crds.yaml"),
    ]:
        assert f"{name} is a Git LFS pointer" in work.failure(addon)


HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEAD + "  name: {{ .Release.Name }}\n", ("error", "t.yaml:4: is a Helm template")),
        ('{{- include "all" . }}\n' + HEAD, ("error", "t.yaml:1: is a Helm template")),
        (HEAD + "  name: #@ data.values.name\n", ("error", "t.yaml:4: is a ytt template")),
        ('#@ load("@ytt:data", "data")\n' + HEAD + "  name: a", ("warning", "t.yaml:1: is a ytt")),
        (config_map("a", ytt='#@ load("a", "b")\nb: 1\n', helm="{{ .Values.a }}"), None),
    ],
)
def test_a_template_is_called_one_unless_an_object_only_carries_it(text, expected):
    problems = read_manifest(Manifest(text.encode(), Location("t.yaml")), {}).problems
    if expected:
        assert (problems[0].severity, str(problems[0])[: len(expected[1])]) == expected
    else:
        assert problems == []
