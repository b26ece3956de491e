import gzip
import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeimg.deliver.registry import push
from nodeimg.image.model import Blueprint, finished
from nodeimg.oci.registry import Registries
from nodeimg.oci.tar import File, make_layer
from nodeimg.support.reference import Reference
from tests.support.images import seeded_image, sha256
from tests.support.proxy import answer
from tests.support.publishing import IMAGE_SIZE, Project, assert_valid, assert_whole, new_name
from tests.support.pulling import find, pull
from tests.support.registry import docker_config


def uploaded(front):
    return sorted(len(put.body) for put in front.seen("^PUT .*/blobs/"))


def documents(registry, name, digest):
    repository = name.partition(":")[0]
    manifest = registry.json(repository, f"manifests/{digest}")
    return manifest, registry.json(repository, f"blobs/{manifest['config']['digest']}")


@pytest.mark.parametrize(
    ("kind", "check"), [("with_password", assert_valid), ("with_tokens", assert_whole)]
)
def test_publishes_a_valid_image_with_a_login(kind, check, request, tmp_path):
    registry, name = request.getfixturevalue(kind), new_name()
    result = Project(tmp_path, registry.host, registry.env).build(name, "--push")
    assert result.stdout == f"{registry.host}/{name[:-2]}@{registry.digest(name)}\n"
    check(registry, name)


def test_two_cold_builds_give_one_digest(plain, front, project, tmp_path):
    name = new_name()
    digest = project.publish(name)
    other = Project(tmp_path / "elsewhere/é", front.host, {"TZ": "Asia/Tokyo", "LC_ALL": "C"})
    assert other.publish(new_name(), umask=0o077) == digest == plain.digest(name)
    assert_valid(plain, name)

    manifest, config = documents(plain, name, digest)
    assert config["created"] == "1970-01-01T00:00:00Z"
    assert config["config"]["Entrypoint"] == ["/init"]
    assert config["config"]["Labels"]["from-base"] == "kept"
    assert len(config["history"]) == len(manifest["layers"])
    assert str(tmp_path) not in json.dumps(config)

    dated = project.publish(name, env={"SOURCE_DATE_EPOCH": "1700000000"})
    manifest, config = documents(plain, name, dated)
    created = "org.opencontainers.image.created"
    assert config["created"] == config["config"]["Labels"][created] == "2023-11-14T22:13:20Z"
    assert manifest["annotations"][created] == config["created"]


def test_sends_only_what_changed(plain, front, project):
    name = new_name()
    project.publish(name)
    base_layers = documents(plain, name, "1")[0]["layers"][:2]
    assert not any(front.seen(f"^(GET|PUT) .*{layer['digest'][7:]}") for layer in base_layers)

    front.log.clear()
    assert "Compressing" not in project.build(name, "--push").stderr
    assert not front.seen("^(PUT|POST|GET /v2/.)")

    project.write(greeting="edited")
    project.publish(name)
    assert len(uploaded(front)) == 2 and sum(uploaded(front)) < 20_000

    front.log.clear()
    project.write(greeting="edited", db="db:2")
    project.publish(name)
    *small, image = uploaded(front)
    assert IMAGE_SIZE < image < IMAGE_SIZE * 1.01
    assert len(small) == 3 and sum(small) < 30_000  # The images' records, manifests and config.
    assert_valid(plain, name)


def test_several_tags_repositories_and_registries(plain, with_password, front, project):
    first, second, third = new_name(), new_name(), new_name()
    tags = (f"{front.host}/{first}x", f"{front.host}/{second}", f"{with_password.host}/{third}")
    digest = project.publish(first, *(f"--tag={tag}" for tag in tags), env=with_password.env)
    assert {plain.digest(name) for name in (first, f"{first}x", second)} == {digest}
    assert with_password.digest(third) == digest
    assert not front.seen(f"^PUT /v2/{second[:-2]}/blobs")
    assert all("/manifests/1" in put.path for put in front.seen("^PUT")[-3:])
    assert_valid(with_password, third)


def test_no_tag_moves_unless_every_repository_takes_the_image(plain, front, project):
    first, second = new_name(), new_name()
    plain.push(first, old := seeded_image("old"))
    denial = json.dumps({"errors": [{"code": "DENIED", "message": "quota exceeded"}]}).encode()
    front.inject(f"^PUT /v2/{second[:-2]}/manifests", answer(403, body=denial))
    result = project.build(first, "--push", "-t", f"{front.host}/{second}", check=False)
    assert (result.returncode, result.stdout) == (3, "")
    assert "quota exceeded" in result.stderr
    assert plain.digest(first) == old.digest


def test_a_wrong_password_says_how_to_log_in(with_password, project, tmp_path):
    env = with_password.env | docker_config(tmp_path, with_password.host, password="wr0ng")
    tag = f"{with_password.host}/{new_name()}"
    result = project.build(new_name(), "--push", "-t", tag, env=env, check=False)
    assert result.returncode == 3
    assert f"docker login {with_password.host}" in result.stderr and "wr0ng" not in result.stderr


def test_one_index_holds_each_platforms_own_images(plain, project):
    name = new_name()
    digest = project.publish(name, platform="linux/arm64,linux/amd64")
    assert_valid(plain, name)
    entries = plain.json(name[:-2], f"manifests/{digest}")["manifests"]
    assert [entry["platform"]["architecture"] for entry in entries] == ["amd64", "arm64"]
    for entry in entries:
        arch = entry["platform"]["architecture"]
        manifest, config = documents(plain, name, entry["digest"])
        content = b"".join(
            gzip.decompress(plain.request("GET", name[:-2], f"blobs/{layer['digest']}").content)
            for layer in manifest["layers"]
        )
        own = gzip.decompress(seeded_image("web", size=IMAGE_SIZE, arch=arch).blobs[1])
        assert config["architecture"] == arch and own[512:5000] in content

    project.write(db="db:2")
    result = project.build(name, "--push", platform="linux/amd64,linux/arm64", check=False)
    assert result.returncode == 1 and "db:2 has no image for linux/arm64" in result.stderr
    assert plain.digest(name) == digest


def test_an_archive_holds_the_image_that_a_push_publishes(plain, front, project):
    name = new_name()
    digest = project.publish(name, "-o", "node.tar")
    written = (project.folder / "node.tar").read_bytes()
    with tarfile.open(fileobj=io.BytesIO(written)) as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    assert all(sha256(files[path])[7:] == path[13:] for path in files if path.startswith("blobs"))
    assert [entry["digest"] for entry in json.loads(files["index.json"])["manifests"]] == [digest]
    (classic,) = json.loads(files["manifest.json"])
    assert classic["RepoTags"] == [f"{front.host}/{name}"]
    layers = documents(plain, name, digest)[0]["layers"]
    assert [sha256(files[path]) for path in classic["Layers"]] == [e["digest"] for e in layers]

    front.log.clear()
    project.build(name, "-o", "again.tar", "--offline")
    assert (project.folder / "again.tar").read_bytes() == written and not front.log


def test_concurrent_builds_and_prunes_share_a_cache(plain, project):
    names = [new_name() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        builds = [pool.submit(project.publish, name) for name in names]
        while not any(build.done() for build in builds):
            project.nodeimg("cache", "prune")
    assert len({build.result() for build in builds}) == 1
    assert_valid(plain, names[0])


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_a_lighter_layer_takes_the_place_of_the_bases(plain, front, ctx, compression):
    base, name = find(ctx, f"{front.host}/public/base:v1.34.0"), f"{plain.host}/{new_name()}"
    lighter, added = (make_layer(ctx.cache, text, [File(text, b"")]) for text in ("less", "new"))
    blueprint = Blueprint(base, (finished(added),), {}, 0, lighter={0: lambda: lighter})
    push([blueprint], [Reference.parse(name)], Registries(ctx).blob, ctx, compression)
    image = pull(ctx, name)
    assert image.diff_ids == (lighter.diff_id, base.diff_ids[1], added.diff_id)
    kinds = [layer.media_type.partition("+")[2] for layer in image.layers]
    assert kinds == [compression, "gzip", compression]
    assert not front.seen(base.layers[0].digest)
