import os
import random
import tarfile

import pytest

from nodeimg.config.model import FileSpec
from nodeimg.image.basefs import BasePath
from nodeimg.image.files import files_layer
from nodeimg.support.cache import Cache
from nodeimg.support.errors import Location, NodeimgError

FOLDER = BasePath("folder")


def layer_of(tmp_path, base, *targets):
    source = tmp_path / "source"
    source.write_text("text")
    files = [
        FileSpec(source, to, 0o640, Location("addons.yaml", n)) for n, to in enumerate(targets, 1)
    ]
    layer = files_layer(files, base, ["/etc/ours.service"], Cache(tmp_path / "cache"))
    with tarfile.open(layer.path) as tar:
        return {f"/{member.name}": member for member in tar}


def test_files_follow_the_bases_symlinks_and_keep_its_folders(project):
    files = [{"from": "hello.yaml", "to": "/srv/absolute/deep/new/a", "mode": "0600"}]
    project.configure(files=files)
    project.run("render", "-o", "out")
    with tarfile.open(next(project.path.glob("out/layers/*files*"))) as tar:
        assert [(member.name, member.mode, member.uid, member.gid) for member in tar] == [
            ("srv", 0o755, 0, 0),
            ("srv/private", 0o2750, 101, 102),
            ("srv/private/deep", 0o700, 0, 0),
            ("srv/private/deep/new", 0o755, 0, 0),
            ("srv/private/deep/new/a", 0o600, 0, 0),
        ]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (["/var/run/a"], "/run is emptied when a node starts"),
        (["/var"], "/var is a folder"),
        (["/lib"], "/lib is a folder"),
        (["/plain/a"], "/plain is a file"),
        (["/loop/a"], "form a loop"),
        (["/user/addons/plan.json"], "belongs to nodeimg"),
        (["/etc/ours.service"], "belongs to nodeimg"),
        (["/lib/a", "/var/a"], "addons.yaml:2: .* taken by the file of addons.yaml:1"),
        (["/var/a/b", "/var/a"], "addons.yaml:1: .* taken by the file of addons.yaml:2"),
    ],
)
def test_a_file_that_cannot_go_there_is_refused(tmp_path, targets, message):
    base = {
        "/var": FOLDER,
        "/var/run": BasePath("symlink", target="/run"),
        "/lib": BasePath("symlink", target="var"),
        "/loop": BasePath("symlink", target="loop"),
        "/plain": BasePath("file"),
    }
    with pytest.raises(NodeimgError, match=message):
        layer_of(tmp_path, base, *targets)


@pytest.mark.parametrize("seed", range(20))
def test_a_file_lands_where_the_kernel_would_put_it(tmp_path, seed):
    rng, root = random.Random(seed), (tmp_path / "root").resolve()
    root.mkdir()
    base, folders = {}, [""]
    for number in range(12):
        path = f"{rng.choice(folders)}/n{number}"
        if base and rng.random() < 0.5:
            target = rng.choice(list(base))
            os.symlink(f"{root}{target}", f"{root}{path}")
            relative = os.path.relpath(target, os.path.dirname(path))
            base[path] = BasePath("symlink", target=rng.choice([target, relative]))
        else:
            os.mkdir(f"{root}{path}")
            base[path] = FOLDER
            folders.append(path)
    for path in base:
        *above, file = layer_of(tmp_path, base, f"{path}/file")
        assert f"{root}{file}" == os.path.realpath(f"{root}{path}/file")
        assert all(base[folder] == FOLDER for folder in above)
