import re

import pytest

from nodeimg.config.base import default_image_of_kind, host_needs, known_images
from scripts.update_node_images import updated

NEWEST = list(known_images())[-1]
NEWEST_130 = [version for version in known_images() if version.startswith("1.30.")][-1]


def stock(version):
    return f"kindest/node:v{version}@{known_images()[version]}"


@pytest.mark.parametrize(
    ("text", "options", "reference", "reason"),
    [
        ("base: a:v1.31.0", {"base": "b:v1.32.0"}, "b:v1.32.0", "--base"),
        ("base: a:v1.31.0", {"tags": ["t:v1.31"]}, "a:v1.31.0", "addons.yaml:1"),
        ("kubernetes: 1.30", {"tags": ["t:dev"]}, stock(NEWEST_130), "asks for Kubernetes 1.30"),
        ("kubernetes: v1.30.0", {}, stock("1.30.0"), "1.30.0"),
        ("kubernetes: 1.30.99", {}, "kindest/node:v1.30.99", "1.30.99"),
        ("{}", {"tags": ["t", "o/n:ci-v1.30-x"]}, stock(NEWEST_130), "the tag o/n:ci-v1.30-x"),
        ("{}", {"tags": ["t:1.30.0"]}, stock("1.30.0"), "the tag"),
        ("{}", {"tags": ["10.1.30.1:5000/t", "t:v1.2.3", "t:21.30"]}, stock(NEWEST), "newest"),
        ("base: kindest/node:v1.30", {}, stock(NEWEST_130), "addons.yaml:1"),
    ],
)
def test_the_base_and_its_reason(work, text, options, reference, reason):
    base = work.load(text, **options).base
    assert base.reference == reference
    assert reason in base.reason
    assert work.progress.said == []


def test_a_tag_that_names_another_version_warns(work):
    work.load("kubernetes: 1.30.0", tags=["t:v1.30", "t:v1.31", "t:v1.30.1"])
    assert work.progress.said == [
        "t:v1.31 says Kubernetes 1.31, but its base holds 1.30.0",
        "t:v1.30.1 says Kubernetes 1.30.1, but its base holds 1.30.0",
    ]


def test_the_image_is_asked_for_its_version_last(work):
    asked = []

    def version(text):
        detect = lambda image: asked.append(image) or "v1.33.4+dirty\n"  # noqa: E731
        return work.load(text, detect_version=detect).base.kubernetes

    assert version("base: a:v1.31") == "1.31"
    assert version(f"base: mirror.test/a@{known_images()['1.32.0']}") == "1.32.0"
    assert version("base: a:dev\nkubernetes: 1.29") == "1.29"
    assert (version("base: a:dev"), asked) == ("1.33.4", ["a:dev"])
    assert work.load().base.kubernetes == NEWEST
    assert "cannot tell which Kubernetes a:dev holds" in work.progress.said[0]


def test_the_table_holds_releases_by_digest():
    for version, digest in known_images().items():
        assert re.fullmatch(r"1\.\d+\.\d+ sha256:[0-9a-f]{64}", f"{version} {digest}")
    assert len(set(known_images().values())) == len(known_images())


def test_the_refresh_takes_each_version_from_its_latest_release():
    def release(date, digit, *versions, prerelease=False):
        body = "\n".join(f"- `kindest/node:v{v}@sha256:{digit * 64}`" for v in versions)
        return {"published_at": date, "body": body, "draft": False, "prerelease": prerelease}

    releases = [
        release("2026", "3", "1.32.0", prerelease=True),
        release("2025", "2", "1.30.10", "1.31.0-rc.1"),
        release("2024", "1", "1.30.10", "1.30.9", "1.29.0"),
    ]
    assert list(updated({"1.30.0": "kept"}, releases).items()) == [
        ("1.30.0", "kept"),
        ("1.30.9", f"sha256:{'1' * 64}"),
        ("1.30.10", f"sha256:{'2' * 64}"),
    ]


def test_the_default_base_is_asked_for_only_when_nothing_names_a_version(work):
    def default():
        return default_image_of_kind("kind v0.30.0 go1.24.6 linux/amd64")

    base = work.load("addons: []", default_base=default).base
    assert base.reference == f"kindest/node:v1.34.0@{known_images()['1.34.0']}"
    assert (base.kubernetes, base.named, work.load().base.named) == ("1.34.0", False, False)
    assert work.load(default_base=pytest.fail, tags=["a:v1.30"]).base.named
    assert work.load("kubernetes: 1.31", default_base=pytest.fail).base.named
    assert default_image_of_kind("kind v0.99.0") is None


@pytest.mark.parametrize(
    ("text", "options"),
    [("kubernetes: 1.34", {}), ("base: kindest/node:v1.34", {}), ("{}", {"tags": ["a:v1.34"]})],
)
def test_a_minor_version_stays_on_the_patch_that_the_lock_holds(work, text, options):
    pinned = [f"docker.io/kindest/node:v{v}@{known_images()[v]}" for v in ("1.33.7", "1.34.3")]
    assert work.load(text, pinned_bases=pinned, **options).base.kubernetes == "1.34.3"
    assert work.load(text, pinned_bases=pinned[:1], **options).base.kubernetes == "1.34.11"


def test_a_running_cluster_wins_over_all(work):
    base = work.load("kubernetes: 1.31", base="a:v1.30.0", running="v1.34.3+k3s").base
    assert (base.kubernetes, work.progress.said) == ("1.34.3", [])


def test_what_a_base_needs_of_the_host():
    needs = [str(host_needs(version)) for version in ("1.34.11", "1.35", "1.36.4", "1.37.0")]
    assert needs == ["", "cgroup v2", "cgroup v2", "kind 0.32 or later and cgroup v2"]
