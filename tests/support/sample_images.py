"""A tiny node image's layer, an image of awkward files, and configs to build them with."""

import json
from tarfile import FIFOTYPE

from tests.support.cli import nodeimg
from tests.support.layers import (
    BIND_SERVICE,
    CAPABILITY,
    Item,
    file,
    folder,
    hardlink,
    layer_of,
    symlink,
)

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hello}\ndata: {text: %s}\n"
NODE_LAYER = layer_of(
    [
        folder("kind"),
        file("kind/version", b"v1.33.4\n"),
        folder("srv"),
        folder("srv/private", 0o2750, uid=101, gid=102),
        folder("srv/private/deep", 0o700),
        file("srv/plain", b"text"),
        symlink("srv/relative", "private/deep"),
        symlink("srv/absolute", "/srv/relative/.."),
        symlink("srv/volatile", "../run"),
        symlink("srv/loop", "loop"),
    ]
)
_CAPABLE = {"mode": 0o755, "uid": 1000, "xattrs": {CAPABILITY: BIND_SERVICE}}
AWKWARD_LAYER = layer_of(
    [
        folder("home", 0o750, uid=1000, gid=2000),
        file("home/server", b"binary", **_CAPABLE),
        hardlink("home/twin", "home/server", **_CAPABLE),
        file("home/noted", b"text", xattrs={"user.note": "kept"}),
        file("home/su", b"binary", mode=0o4755),
        Item("home/pipe", FIFOTYPE),
        file(f"home/{'long name é ' * 12}", b"text", mode=0o600),
        symlink("home/outside", "/etc/passwd"),
        folder("scratch", 0o1777),
    ]
)


def pod(name, image):
    spec = {"containers": [{"name": "app", "image": image}]}
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


class Project:
    """A folder with an addons.yaml, and nodeimg run in it."""

    def __init__(self, path, base, env=None):
        self.path, self.base, self.env = path, base, env or {}
        self.edit("one")
        self.configure()

    def edit(self, text):
        (self.path / "hello.yaml").write_text(CONFIG_MAP % text)

    def configure(self, **settings):
        config = {"base": self.base, "addons": ["hello.yaml"], **settings}
        (self.path / "addons.yaml").write_text(json.dumps(config, indent=1))

    def run(self, *argv, env=None, **options):
        return nodeimg(*argv, cwd=self.path, env={**self.env, **(env or {})}, **options)

    def json(self, *argv, **options):
        return json.loads(self.run(*argv, "--json", **options).stdout)

    def fail(self, *argv, **options):
        """The messages of a run that must fail and print no result."""
        result = self.run(*argv, check=False, **options)
        assert result.returncode and not result.stdout, result.stdout + result.stderr
        return result.stderr
