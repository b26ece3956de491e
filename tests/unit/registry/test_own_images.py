"""Images from archives and from the engine. tests/cluster has those of real engines."""

import gzip
import json
import os
import random
import time

import pytest

from nodeimg.config.model import ImageOptions
from nodeimg.image import inspection
from nodeimg.image.finder import ImageFinder
from nodeimg.image.inspection import EngineCopy, engine_copy
from nodeimg.oci.compress import open_layer
from nodeimg.oci.engine import Engine
from nodeimg.oci.registry import Registries
from nodeimg.oci.saved import Archive, from_engine
from nodeimg.support.cache import BlobWriter
from nodeimg.support.errors import NodeimgError
from nodeimg.support.reference import Reference
from tests.support.cli import run
from tests.support.images import image_of, seeded_image, sha256, tar_of
from tests.support.pulling import AMD64

APP = Reference.parse("myorg/app:dev")


def saved(image, names=("myorg/app:dev",)):
    """An uncompressed image as Docker's classic store saves it."""
    config, *layers = paths = [f"blobs/sha256/{sha256(blob)[7:]}" for blob in image.blobs]
    listing = [{"Config": config, "Layers": layers, "RepoTags": names}]
    files = dict(sorted(zip(paths, image.blobs, strict=True)))
    return tar_of({**files, "manifest.json": json.dumps(listing).encode()})


def hold(engine, name, image):
    config, *layers = map(sha256, image.blobs)
    held = {"Id": config, "Architecture": "amd64", "RootFS": {"Layers": layers}}
    engine.answers |= {f"/{Reference.parse(name)}/json": held, f"/{config}/get": saved(image)}
    return held


def preloaded(project, *flags, **options):
    result = project.build("node:1", "-o", "node.tar", "--json", *flags, **options)
    return [image["name"] for image in json.loads(result.stdout)["images"]]


def write_pod(project, image, more="", **fields):
    project.write(more=more)
    pod = json.loads((project.folder / "shop.json").read_text())
    pod["spec"]["containers"] = [{"name": "app", "image": image, **fields}]
    (project.folder / "shop.json").write_text(json.dumps(pod))


@pytest.mark.parametrize("form", ["tarball", "legacy", "oci", "oci tar", "gzip"])
def test_what_crane_writes(plain, ctx, tmp_path, form):
    name, path = plain.push("own:1", made := seeded_image("own")), tmp_path / "app"
    written = {"oci tar": "oci", "gzip": "tarball"}.get(form, form)
    run("crane", "pull", "--annotate-ref", f"--format={written}", name, path)
    if form == "oci tar":
        run("tar", "-cf", path := tmp_path / "app.tar", "-C", tmp_path / "app", ".")
    if form == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    image = Archive(path, ctx).image(Reference.parse(name), AMD64)
    assert image.config.data == made.blobs[0]
    for layer, diff_id in zip(image.layers, image.diff_ids, strict=True):
        with open_layer(ctx.cache.get(layer.digest).path) as tar:
            assert sha256(tar.read()) == diff_id


def test_an_archive_is_read_again_when_it_or_the_cache_changed(ctx, tmp_path):
    for seed in (1, 2):
        (path := tmp_path / "app.tar").write_bytes(
            saved(made := seeded_image(seed, compression=None))
        )
        os.utime(path, (0, 0))
        image = Archive(path, ctx).image(APP, AMD64)
        assert image.config.data == made.blobs[0]
    ctx.cache.get(image.layers[0].digest).path.unlink()
    assert Archive(path, ctx).image(APP, AMD64) == image


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "app.tar does not exist"),
        (b"", "cannot read .*app.tar as an archive of images"),
        (b"\x1f\x8b broken", "cannot read"),
        (tar_of({"bin/sh": b"as `docker export` writes"}), "neither index.json nor manifest.json"),
        (tar_of({"manifest.json": b"[1]"}), "malformed"),
        (tar_of({"manifest.json": b'[{"Config": "c", "Layers": ["l"]}]'}), "it lacks 'l'"),
        (saved(seeded_image(0, compression=None), names=None), "gives its image no name"),
        (saved(seeded_image(0, compression=None, arch="arm64")), "no image for linux/amd64"),
    ],
    ids=range(8),
)
def test_a_bad_archive(ctx, tmp_path, content, message):
    if content is not None:
        (tmp_path / "app.tar").write_bytes(content)
    with pytest.raises(NodeimgError, match=message):
        Archive(tmp_path / "app.tar", ctx).image(APP, AMD64)


def test_an_archive_cut_anywhere_is_an_error(ctx, tmp_path):
    whole, rng = saved(seeded_image(3, compression=None)), random.Random(0)
    for number in range(30):
        (path := tmp_path / f"{number}.tar").write_bytes(
            whole[: rng.randrange(whole.index(b"Repo"))]
        )
        with pytest.raises(NodeimgError, match="cannot read"):
            Archive(path, ctx)


def test_archives_are_preloaded_with_no_engine_and_no_pin(front, project):
    made = seeded_image("mine", compression=None)
    (project.folder / "app.tar").write_bytes(saved(made, [f"{front.host}/web:1", "myorg/job:1"]))
    project.write(more="images: {local: [app.tar]}")
    names = [f"{front.host}/web:1", f"{front.host}/db:1", "docker.io/myorg/job:1"]
    assert preloaded(project) == names
    assert "web" not in (project.folder / "addons.lock").read_text() and not front.seen("/web/")

    (project.folder / "old.tar").write_bytes(saved(seeded_image(0), ["myorg/job:1"]))
    project.write(more="images: {local: [app.tar, old.tar]}")
    failed = project.nodeimg("lock", check=False)
    assert "app.tar and old.tar differ on docker.io/myorg/job:1" in failed.stderr


def test_a_tag_for_each_commit_leaves_the_lock_alone(project, engine):
    project.env["DOCKER_HOST"], locks = engine.host, set()
    for commit, flags in (("aaa", ()), ("bbb", ("--locked",))):
        hold(engine, name := f"own.test/app:{commit}", seeded_image(commit, compression=None))
        write_pod(project, name, "images: {local: ['own.test/*']}")
        assert preloaded(project, *flags) == [name]
        locks.add((project.folder / "addons.lock").read_text())
    assert len(locks) == 1 and "own.test" not in locks.pop()


def test_an_image_that_is_never_pulled_is_the_engines_or_an_error(front, project, engine):
    write_pod(project, name := f"{front.host}/web:1", imagePullPolicy="Never")
    failed = project.build("node:1", "-o", "node.tar", check=False)
    assert "taken from the engine" in failed.stderr and "needs no engine" not in failed.stderr
    project.env["DOCKER_HOST"] = engine.host
    failed = project.build("node:1", "-o", "node.tar", check=False)
    assert f"the engine has no image {name}, and a pod's imagePullPolicy" in failed.stderr
    hold(engine, name, seeded_image("under test", compression=None))
    assert preloaded(project) == [name] and not front.seen("/web/")

    write_pod(project, name, f"images: {{extra: ['{name}']}}", imagePullPolicy="Never")
    assert preloaded(project) == [name] and front.seen("/web/blobs/")


def test_an_export_writes_only_new_layers_and_is_not_repeated(ctx, engine, monkeypatch):
    lower, written, write = tar_of({"big": bytes(3 << 20)}), [], BlobWriter.write
    monkeypatch.setattr(BlobWriter, "write", lambda w, data: written.append(write(w, data)))
    for text in (b"one", b"two"):
        held = hold(engine, str(APP), image_of([lower, tar_of({"app": text})], compression=None))
        written.clear()
        image = from_engine(APP, held, AMD64, Engine(), ctx)
        assert list(image.diff_ids) == held["RootFS"]["Layers"]
    assert 0 < sum(written) < 30_000
    engine.asked.clear()
    assert from_engine(APP, held, AMD64, Engine(), ctx) == image and not engine.asked


def test_the_engines_copy_is_compared_with_the_registrys(plain, front, ctx, engine, monkeypatch):
    name = f"{front.host}/compared:1"
    assert engine_copy(name, Engine(), ctx) is None
    held = hold(engine, name, old := seeded_image("old"))["Id"]
    assert engine_copy(name, Engine(), ctx) == EngineCopy(held)
    plain.push("compared:1", old)
    assert engine_copy(name, Engine(), ctx) == EngineCopy(held)
    plain.push("compared:1", new := seeded_image("new"))
    assert engine_copy(name, Engine(), ctx) == EngineCopy(held, new.digest)

    monkeypatch.setattr(inspection, "_REGISTRY_SECONDS", 0.05)
    front.inject("", lambda handler: time.sleep(3))
    assert engine_copy(name, Engine(), ctx) == EngineCopy(held)


def test_a_failure_of_ssh_is_told_in_its_words(tmp_path, monkeypatch):
    (ssh := tmp_path / "ssh").write_text('#!/bin/sh\necho "$@: Permission denied" >&2; exit 255\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", "ssh://me@far.test:2222")
    words = "-l me -p 2222 .* -- far.test docker system dial-stdio: Permission denied"
    with pytest.raises(NodeimgError, match=f"cannot reach the Docker engine at ssh:.*{words}"):
        Engine().inspect("app")


def test_an_image_for_one_architecture_is_not_needed_on_another(front, project):
    write_pod(project, amd64_only := f"{front.host}/db:2")
    pod = json.loads((project.folder / "shop.json").read_text())
    pod["spec"]["nodeSelector"] = {"kubernetes.io/arch": "amd64"}
    (project.folder / "shop.json").write_text(json.dumps(pod))
    assert preloaded(project) == [amd64_only]
    assert preloaded(project, platform="linux/arm64") == []


def test_an_image_from_the_command_line_is_the_engines_or_unpinned(plain, ctx, engine):
    name = Reference.parse(f"{plain.host}/web:1")
    options = ImageOptions(from_command_line=(str(name),))
    ctx.lock.locked = True
    finder = ImageFinder(options, [], Registries(ctx), Engine(), ctx)
    assert finder.find(name, AMD64).reference.digest == plain.digest("web:1")
    held = hold(engine, str(name), seeded_image("under test", compression=None))
    assert finder.find(name, AMD64).config.descriptor.digest == held["Id"]
