"""`nodeimg build` against real engines, on a small base that has Python to look around with."""

import json
import os
import random
import secrets
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest

from nodeimg.cli.main import cli
from nodeimg.deliver import dockerfile
from nodeimg.oci.engine import Engine
from nodeimg.oci.layout import tar_stream
from tests.lab.host import CACHE
from tests.support.cli import run
from tests.support.images import image_of, seeded_image, seeded_index
from tests.support.layers import BIND_SERVICE
from tests.support.proxy import proxy
from tests.support.registry import Registry
from tests.support.sample_images import AWKWARD_LAYER, NODE_LAYER, Project, pod
from tests.support.site import running_site

pytestmark = pytest.mark.cluster

CHECKOUT = Path(__file__).parents[2]
on_every_engine = pytest.mark.parametrize(
    "engine", ["docker", "containerd", "podman"], indirect=True
)

LIST_FILES = """
import hashlib, json, os, stat
found = {}
for top in ("/user", "/etc/systemd", "/srv", "/kind"):
    for folder, folders, files in os.walk(top):
        for path in (folder, *(os.path.join(folder, name) for name in folders + files)):
            s = os.lstat(path)
            names = set(os.listxattr(path, follow_symlinks=False)) - {"security.selinux"}
            found[path] = {
                "mode": stat.filemode(s.st_mode),
                "owner": [s.st_uid, s.st_gid],
                "xattrs": {n: os.getxattr(path, n, follow_symlinks=False).hex() for n in names},
                "target": stat.S_ISLNK(s.st_mode) and os.readlink(path),
                "file": stat.S_ISREG(s.st_mode)
                and [s.st_nlink, s.st_mtime, hashlib.sha256(open(path, "rb").read()).hexdigest()],
            }
print(json.dumps(found))
"""


def docker(*argv, **options):
    return run("docker", *argv, **options).stdout.strip()


def inspect(image):
    return json.loads(docker("image", "inspect", image))[0]


def files_of(image):
    flags = ("--rm", "--network=none", "--entrypoint=python3")
    return json.loads(docker("run", *flags, image, "-c", LIST_FILES))


def inventory():
    """The engine's stray images, and its containers."""
    dangling = docker("images", "--quiet", "--filter", "dangling=true")
    return set(dangling.split()), set(docker("ps", "--all", "--quiet").split())


@pytest.fixture(scope="module")
def registry():
    return Registry(os.environ["LAB_REGISTRY"])


@pytest.fixture(scope="module")
def base(registry, tmp_path_factory):
    path, name = tmp_path_factory.mktemp("base") / "node.tar", f"{registry.host}/build/node:custom"
    path.write_bytes(NODE_LAYER)
    run("crane", "append", "-b", os.environ["LAB_TOOLS_IMAGE"], "-f", path, "-t", name)
    return name


@pytest.fixture(scope="module")
def awkward(registry):
    return registry.push("build/awkward:1", image_of([AWKWARD_LAYER]))


@pytest.fixture
def engine(request, monkeypatch):
    """Points DOCKER_HOST at one of the lab's engines."""
    if (name := getattr(request, "param", "docker")) != "docker":
        if str(CACHE) not in os.environ.get("DOCKER_HOST", ""):
            pytest.skip("only the lab has several engines")
        host = run(CHECKOUT / "tests/lab/run", "--engine", name, "printenv", "DOCKER_HOST").stdout
        monkeypatch.setenv("DOCKER_HOST", host.strip())
    return name


@pytest.fixture
def tag(engine):
    """Gives new image names, which are removed afterwards."""
    names = []

    def new(registry="example.test"):
        names.append(f"{registry}/build/t{secrets.token_hex(4)}:1")
        return names[-1]

    yield new
    for name in reversed(names):
        docker("rmi", name, check=False)


@pytest.fixture
def project(tmp_path, base):
    return Project(tmp_path, base)


@on_every_engine
def test_the_engine_builds_what_is_pushed_and_rendered(project, registry, awkward, engine, tag):
    files = [{"from": "hello.yaml", "to": "/srv/relative/a $b", "mode": "0640"}]
    project.configure(images={"extra": [awkward]}, files=files)
    built, second, pushed, rendered = tag(), tag(), tag(registry.host), tag()
    assert project.run("build", "-t", built, "-t", second).stdout.split() == [built, second]
    assert inspect(built)["Id"] == inspect(second)["Id"]
    project.run("build", "--push", "-t", pushed)
    docker("pull", pushed)
    found = files_of(built)
    assert files_of(pushed) == found
    labels = json.loads(run("crane", "config", pushed).stdout)["config"]["Labels"]
    assert inspect(built)["Config"]["Labels"].items() >= labels.items()

    home = {Path(path).name: file for path, file in found.items() if "/fs/home/" in path}
    assert home["twin"] == home["server"]
    assert home["twin"]["xattrs"] == {"security.capability": BIND_SERVICE.encode().hex()}
    assert (home["twin"]["owner"], home["twin"]["file"][0]) == ([1000, 0], 2)
    assert found["/srv/private/deep/a $b"]["mode"] == "-rw-r-----"
    assert found["/srv/private"]["mode"] == "drwxr-s---"
    assert found["/srv/private"]["owner"] == [101, 102]
    assert found["/srv/relative"]["target"] == "private/deep"
    assert home["noted"]["xattrs"] == {"user.note": b"kept".hex()}

    if engine != "podman":
        project.run("render", "-o", "out")
        docker("buildx", "build", "-t", rendered, project.path / "out")
        if "io.containerd.snapshotter" in docker("info"):
            # There BuildKit packs each layer anew, and keeps no xattr but capabilities.
            home["noted"]["xattrs"].clear()
        assert files_of(rendered) == found
        assert inspect(rendered)["Config"]["Labels"] == labels


@on_every_engine
def test_rebuilds_send_only_what_changed_and_leave_no_litter(
    project, registry, engine, tag, monkeypatch
):
    sent, load = [], Engine.load
    monkeypatch.setattr(
        Engine, "load", lambda self, tar: load(self, (sent.append(len(c)) or c for c in tar))
    )
    monkeypatch.chdir(project.path)

    def build(*seeds):
        images = [
            registry.push(f"build/app:{s}", seeded_image(f"{salt} {s}", size=1_000_000))
            for s in seeds
        ]
        project.configure(images={"extra": images})
        sent.clear()
        names.append(tag(registry.host))
        cli.main(["build", "-t", names[-1]], standalone_mode=False)
        return inspect(names[-1])["Id"], sum(sent)

    names, salt = [], secrets.token_hex(4)
    docker("pull", project.base)
    before = inventory()
    first, size = build(1, 2, 3)
    assert 3_000_000 < size < 3_500_000
    assert build(1, 2, 3) == (first, 0)
    project.edit("two")
    edited, size = build(1, 2, 3)
    # The containerd store gets the manifests by `load` too, and the others by the Dockerfile.
    assert edited != first and size <= (30_000 if engine == "containerd" else 0)
    assert 1_000_000 < build(1, 2, 4)[1] < 1_500_000

    docker("push", names[-1])
    run("crane", "validate", "--remote", names[-1])
    layers = json.loads(run("crane", "manifest", names[-1]).stdout)["layers"]
    (media_type,) = {layer["mediaType"] for layer in layers}
    assert media_type.endswith("gzip")
    assert inventory() == before


@on_every_engine
def test_images_and_a_base_come_from_the_engine(project, registry, base, awkward, tag):
    app, local_base = tag(), tag(registry.host)
    for source, name in ((awkward, app), (base, local_base)):
        docker("pull", source)
        container = docker("create", source, "true")
        docker("commit", "--change", "LABEL made=here", container, name)
        docker("rm", container)
    docker("rmi", awkward)
    registry.push(local_base.partition("/")[2], seeded_image("an earlier push of that name"))
    (project.path / "hello.yaml").write_text(pod("app", app))
    project.configure(base=local_base, images={"local": [app]})
    built, pushed = tag(), tag(registry.host)

    result = project.json("build", "-t", built, "--locked")
    assert (result["base"]["local"], result["base"]["kubernetes"]) == (True, "1.33.4")
    assert [image["name"] for image in result["images"]] == [app]
    assert inspect(built)["Config"]["Labels"]["made"] == "here"
    project.run("build", "--push", "-t", pushed)
    run("crane", "validate", "--remote", pushed)
    docker("pull", pushed)
    found = files_of(built)
    assert any(path.endswith("/fs/home/server") for path in found)
    assert files_of(pushed) == found
    assert not (project.path / "addons.lock").exists()

    project.configure(images={"local": ["example.test/never-built:1"]})
    assert "the engine has no image example.test/never-built:1" in project.fail(
        "build", "-t", built
    )


@pytest.mark.parametrize("engine", ["containerd"], indirect=True)
def test_each_platform_of_a_local_image_is_its_own(project, registry, tag):
    index, name = seeded_index("local"), tag(registry.host)
    registry.push(name.partition("/")[2], index)
    node = registry.push("build/arm:custom", image_of([NODE_LAYER], arch="arm64"))
    project.configure(base=node, images={"local": [name]})
    render = ("render", "-o", "out", "--platform", "linux/arm64")
    docker("pull", "--platform", "linux/amd64", name)
    assert f"does not hold all of {name} for linux/arm64" in project.fail(*render)

    docker("pull", "--platform", "linux/arm64", name)
    (image,) = project.json(*render)["images"]
    assert (image["name"], image["digest"]) == (name, index.digest)


@on_every_engine
def test_another_platform_is_built(project, registry, tag):
    node = image_of([NODE_LAYER], arch="arm64")
    app = registry.push("build/both:1", seeded_index("both"))
    project.configure(base=registry.push("build/arm:custom", node), images={"extra": [app]})
    name = tag()
    project.run("build", "-t", name, "--platform", "linux/arm64")
    assert inspect(name)["Architecture"] == "arm64"
    docker("rmi", name, f"{registry.host}/build/arm@{node.digest}")


@on_every_engine
def test_what_the_engine_saves_is_an_archive_of_images(project, registry, awkward, engine, tag):
    docker("pull", awkward)
    docker("tag", awkward, app := tag())
    docker("save", "-o", project.path / "app.tar", app)
    docker("rmi", app, awkward)
    project.configure(images={"local": ["app.tar"]})
    assert [image["name"] for image in project.json("render", "-o", "out")["images"]] == [app]


@pytest.mark.parametrize("engine", ["containerd"], indirect=True)
@pytest.mark.parametrize("form", ["oci", "docker"])
def test_what_buildx_writes_is_an_archive_of_images(project, tag, form):
    (project.path / "Dockerfile").write_text("FROM scratch\nCOPY hello.yaml /\n")
    output = f"type={form},dest={project.path}/app.tar"
    docker("buildx", "build", "-t", app := tag(), "-o", output, project.path)
    project.configure(images={"local": ["app.tar"]})
    assert [image["name"] for image in project.json("render", "-o", "out")["images"]] == [app]


def test_an_engine_behind_ssh(project, awkward, tag):
    """The stand-in for ssh runs the remote command here."""
    script = f'#!/bin/bash\nDOCKER_HOST={os.environ["DOCKER_HOST"]} exec sh -c "${{!#}}"\n'
    (project.path / "ssh").write_text(script)
    (project.path / "ssh").chmod(0o755)
    docker("pull", awkward)
    project.configure(images={"local": [awkward]})
    env = {"DOCKER_HOST": "ssh://far.test", "PATH": f"{project.path}:{os.environ['PATH']}"}
    env["NODEIMG_CACHE_DIR"] = str(project.path / "cache")
    assert project.json("build", "-t", name := tag(), env=env)["id"] == inspect(name)["Id"]
    docker("rmi", awkward)


@on_every_engine
def test_the_engine_pulls_the_base_through_a_mirror(project, registry, tag):
    image = image_of([NODE_LAYER], config={"Env": [f"UNIQUE={secrets.token_hex(4)}"]})
    registry.push("build/mirror/node:custom", image)
    with proxy() as origin:
        project.configure(base=f"{origin.host}/node:custom")
        env = {"NODEIMG_REGISTRY_MIRRORS": f"{origin.host}={registry.host}/build/mirror"}
        project.run("build", "-t", name := tag(), env=env)
    assert not origin.log
    docker("rmi", name)
    docker("rmi", f"{registry.host}/build/mirror/node@{image.digest}", check=False)


@on_every_engine
def test_labels_stay_text(base, tag):
    rng = random.Random(0)
    pieces = ['"', "'", "\\", "$HOME", "${x:-y}", "#", " ", "\t", "`", "<<EOF", "=", "é", "a"]
    labels = {f"k{n}": "".join(rng.choices(pieces, k=n)) for n in range(40)}
    docker("pull", base)
    client = Engine()
    context = tar_stream({"Dockerfile": dockerfile.render(base, [], labels)})
    image, name = client.build(context, client.platform), tag()
    docker("tag", image, name)
    assert inspect(name)["Config"]["Labels"].items() >= labels.items()


@pytest.fixture
def site(tmp_path):
    with running_site(tmp_path / "site") as running:
        yield running


def test_bad_input_gives_one_message_and_leaves_the_tag(project, registry, base, site, tag):
    name, trapped = tag(), tag(registry.host)
    built = project.json("build", "-t", name)["id"]
    docker("pull", base)
    container = docker("create", base, "true")
    docker("commit", "--change", "ONBUILD RUN exit 7", container, trapped)
    docker("rm", container)
    (project.path / "broken.yaml").write_text("kind: [Pod\n")
    page = site.put("page.yaml", "<!DOCTYPE html>\n<html><body>Sign in</body></html>\n")
    before = inventory()
    cases = [
        ({"addons": ["missing.yaml"]}, {}, "missing.yaml"),
        ({"addons": [site.url("gone.yaml")]}, {}, "404"),
        ({"addons": [page]}, {}, "web page"),
        ({"addons": ["broken.yaml"]}, {}, "broken.yaml:"),
        ({"adons": []}, {}, "adons"),
        ({"images": {"extra": [f"{registry.host}/no/such:1"]}}, {}, "no/such:1"),
        ({}, {"DOCKER_HOST": f"unix://{project.path}/none"}, "cannot reach the Docker engine"),
        ({"base": trapped}, {}, "the engine failed to build the image"),
    ]
    for settings, env, expected in cases:
        project.configure(**settings)
        lines = project.fail("build", "-t", name, env=env).splitlines()
        (error,) = (line for line in lines if line.startswith("error:"))
        assert expected in error
        assert inspect(name)["Id"] == built
    assert inventory() == before

    project.configure(images={"extra": [trapped]})
    assert "list it under `images.local`" in project.fail("build", "-t", name)


def test_the_base_is_pulled_despite_a_broken_helper_but_not_offline(project, registry, tag):
    image = image_of([NODE_LAYER], config={"Env": [f"UNIQUE={secrets.token_hex(4)}"]})
    project.configure(base=registry.push("build/unpulled:custom", image))
    project.run("render", "-o", "out")
    name = tag()
    assert "--offline forbids" in project.fail("build", "-t", name, "--offline")
    assert not docker("images", "--quiet", f"{registry.host}/build/unpulled")

    (project.path / "config.json").write_text('{"credsStore": "not-installed"}')
    project.run("build", "-t", name, env={"DOCKER_CONFIG": str(project.path)})
    cold = {"NODEIMG_CACHE_DIR": str(project.path / "cold")}
    assert project.json("build", "-t", name, "--offline", env=cold)["base"]["local"]
    docker("rmi", name, f"{registry.host}/build/unpulled@{image.digest}")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_builds_when_installed_outside_the_checkout(tmp_path, source, tag):
    copy, site, work = (tmp_path / name for name in ("copy", "site", "work"))
    run("git", "init", "-q", copy)
    for name in ("nodeimg", "addons"):
        shutil.copytree(CHECKOUT / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", "Dockerfile.template", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, copy)
        package = next(tmp_path.glob("*.whl"))
    else:
        run("git", "add", ".", cwd=copy)
        run(
            "git", "-c", "user.name=t", "-c", "user.email=t@example.test", "commit", "-m.", cwd=copy
        )
        package = f"git+{copy.as_uri()}"
    # The lab has no network, so the dependencies are those of the tests' own environment.
    flags = ("--no-index", "--no-deps", "--no-build-isolation", "--target", site)
    run(sys.executable, "-m", "pip", "install", *flags, package)
    shutil.rmtree(copy)

    work.mkdir()
    Project(work, os.environ["LAB_NODE_IMAGE"]).configure(
        images={"extra": [os.environ["LAB_APP_IMAGE"]]}
    )
    installed = partial(run, cwd=work, env={"PYTHONPATH": str(site)})
    where = installed(
        sys.executable, "-c", "from nodeimg.support.resources import *; print(CATALOG)"
    )
    assert Path(where.stdout).is_relative_to(site)
    assert "cert-manager" in installed(site / "bin/nodeimg", "catalog").stdout
    name = tag()
    installed(site / "bin/nodeimg", "build", "-t", name)
    listing = docker("run", "--rm", "--network=none", "--entrypoint=ls", name, "/user/addons")
    assert {"bin", "images", "manifests", "plan.json"} <= set(listing.split())
