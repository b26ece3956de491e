import os

import pytest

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
