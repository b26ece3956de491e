import json
import tarfile

import pytest

from tests.support.images import image_of, seeded_image, seeded_index
from tests.support.registry import running_registry
from tests.support.sample_images import NODE_LAYER, Project, pod


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: member for member in tar}


def test_the_dockerfile_pins_its_base_and_only_adds_and_labels(project, registry):
    project.configure(images={"extra": [registry.push("app:1", seeded_index(1))]})
    result = project.json("render", "-o", "out", "--platform", "linux/arm64")

    text = (project.path / "out/Dockerfile").read_text().replace("\\\n", "")
    lines = [line.split() for line in text.splitlines() if line and not line.startswith("#")]
    arm64 = registry.json("node", "manifests/custom")["manifests"][1]["digest"]
    assert lines[0] == ["FROM", f"{project.base}@{arm64}"]
    assert [line[0] for line in lines[1:]] == ["ADD"] * 4 + ["LABEL"]
    layers = [members(project.path / "out" / line[1]) for line in lines[1:-1]]
    assert {name.split("/")[0] for layer in layers for name in layer} == {"user", "etc", "usr"}
    assert layers[2]["user/addons/bin/wait"].mode == 0o755
    assert layers[2]["etc/systemd/system/multi-user.target.wants/nodeimg-addons.service"].issym()
    assert "user/addons/plan.json" in layers[3]
    assert result["base"]["kubernetes"] == "1.33.4"
    assert [(image["name"], image["digest"]) for image in result["images"]] == [
        (f"{registry.host}/app:1", registry.digest("app:1"))
    ]


def test_an_edit_replaces_one_layer_and_spares_the_users_files(project):
    project.run("render", "-o", "out")
    (project.path / "out/notes.txt").write_text("mine")
    before = contents(project.path / "out")
    project.edit("two")
    project.run("render", "-o", "out")

    after = contents(project.path / "out")
    assert [name[:17] for name in before.keys() ^ after.keys()] == ["layers/002-addons"] * 2
    assert after["notes.txt"] == b"mine"


def test_a_failed_render_leaves_the_earlier_one_whole(project, registry):
    project.run("render", "-o", "out")
    before = contents(project.path / "out")
    project.configure(images={"extra": [registry.push("broken:1", image_of([b"no tar" * 200]))]})
    assert "cannot unpack" in project.fail("render", "-o", "out")
    assert contents(project.path / "out") == before


@pytest.mark.parametrize("name", ["Dockerfile", "layers/mine.tar", ".git/HEAD", "layers"])
def test_a_folder_that_is_no_render_is_refused(project, name):
    path = project.path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text("FROM scratch\n")
    assert "not from an earlier render" in project.fail("render", "-o", "out")
    assert contents(project.path / "out") == {name: b"FROM scratch\n"}


def test_every_unknown_image_is_reported_with_its_place(project, registry):
    pods = [pod(name, f"{registry.host}/{name}:1") for name in ("first", "second")]
    (project.path / "hello.yaml").write_text("\n---\n".join(pods))
    errors = [x for x in project.fail("render", "-o", "out").splitlines() if x.startswith("error")]
    assert len(errors) == 2
    assert "hello.yaml:1" in errors[0] and "first:1" in errors[0]
    assert "hello.yaml:3" in errors[1] and "second:1" in errors[1]
    assert sorted(path.name for path in project.path.iterdir()) == ["addons.yaml", "hello.yaml"]


def test_an_image_that_lacks_the_platform_is_named(project, registry):
    project.configure(images={"extra": [registry.push("intel:1", seeded_image(2))]})
    message = project.fail("render", "-o", "out", "--platform", "linux/arm64")
    assert "intel:1 has no image for linux/arm64" in message


def test_a_tag_with_a_digest_does_not_claim_the_tag(project, registry):
    old, new = seeded_index(3), seeded_index(4)
    registry.push("moved:1", old)
    name = registry.push("moved:1", new)
    project.configure(images={"extra": [f"{name}@{old.digest}", name]})
    project.run("render", "-o", "out")

    with tarfile.open(next(project.path.glob("out/layers/*records*"))) as layer:
        records = layer.extractfile("user/addons/images/records.tar")
        with tarfile.open(fileobj=records) as layout:
            index = json.load(layout.extractfile("index.json"))
    named = {m["annotations"]["io.containerd.image.name"]: m["digest"] for m in index["manifests"]}
    assert named[name] == new.digest
    assert named[f"{registry.host}/moved@{old.digest}"] == old.digest


def test_a_nodeimg_image_is_no_base(project, registry):
    built = f"{registry.host}/built:1"
    project.run("build", "--push", "-t", built)
    assert "`extends`" in project.fail("render", "-o", "out", "--base", built)


def test_source_date_epoch_dates_the_image(project):
    project.run("render", "-o", "out", env={"SOURCE_DATE_EPOCH": "86400"})
    assert '.created"="1970-01-02T00:00:00Z"' in (project.path / "out/Dockerfile").read_text()
    message = project.fail("render", "-o", "out", env={"SOURCE_DATE_EPOCH": "-1"})
    assert "SOURCE_DATE_EPOCH is '-1'" in message


def test_warm_locked_and_offline_runs_need_no_registry(tools, tmp_path):
    with running_registry(tmp_path / "registry") as registry:
        project = Project(tmp_path, registry.push("node:custom", image_of([NODE_LAYER])))
        project.configure(images={"extra": [registry.push("app:1", seeded_image(5))]})
        flags = ("render", "--platform", "linux/amd64", "-o")
        assert "--locked" in project.fail(*flags, "out", "--locked")
        project.run(*flags, "first")
    for flag in ("--locked", "--offline"):
        project.run(*flags, "again", flag)
        assert contents(tmp_path / "again") == contents(tmp_path / "first")
    cold = {"NODEIMG_CACHE_DIR": str(tmp_path / "cold")}
    assert "--offline forbids" in project.fail(*flags, "out", "--offline", env=cold)


def test_an_edit_spares_the_layer_of_an_addons_large_objects(project):
    def render(small):
        for name, text in {"large": "x" * 600_000, "small": small}.items():
            body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
            path = project.path / "heavy" / f"{name}.json"
            path.write_text(json.dumps({**body, "data": {"text": text}}))
        project.run("render", "-o", "out")
        return {path.name: path.stat().st_size for path in project.path.glob("out/layers/*")}

    (project.path / "heavy").mkdir()
    project.configure(addons=["heavy/"])
    before, after = render("one"), render("two")
    (changed,) = after.keys() - before.keys()
    assert after[changed] < 50_000 < 600_000 < max(after.values())
