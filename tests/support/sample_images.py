"""A tiny node image's layer, an image of awkward files, and configs to build them with."""

import io
import json
import struct
import tarfile

from tests.support.cli import nodeimg

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hello}\ndata: {text: %s}\n"
BIND_SERVICE = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0)


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def folder(name, mode=0o755, **fields):
    return entry(name, type=tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def layer(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for info, data in entries:
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


NODE_LAYER = layer(
    folder("kind"),
    entry("kind/version", b"v1.33.4\n"),
    folder("srv"),
    folder("srv/private", 0o2750, uid=101, gid=102),
    folder("srv/private/deep", 0o700),
    entry("srv/plain", b"text"),
    symlink("srv/relative", "private/deep"),
    symlink("srv/absolute", "/srv/relative/.."),
    symlink("srv/volatile", "../run"),
    symlink("srv/loop", "loop"),
)

_CAPABILITY = {"SCHILY.xattr.security.capability": BIND_SERVICE.decode(errors="surrogateescape")}
AWKWARD_LAYER = layer(
    folder("home", 0o750, uid=1000, gid=2000),
    entry("home/server", b"binary", mode=0o755, uid=1000, pax_headers=_CAPABILITY),
    entry(
        "home/twin",
        type=tarfile.LNKTYPE,
        linkname="home/server",
        mode=0o755,
        uid=1000,
        pax_headers=_CAPABILITY,
    ),
    entry("home/noted", b"text", pax_headers={"SCHILY.xattr.user.note": "kept"}),
    entry("home/su", b"binary", mode=0o4755),
    entry("home/pipe", type=tarfile.FIFOTYPE),
    entry(f"home/{'long name é ' * 12}", b"text", mode=0o600),
    symlink("home/outside", "/etc/passwd"),
    folder("scratch", 0o1777),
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
