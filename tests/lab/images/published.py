"""The images that the lab's registry holds."""

from pathlib import Path
from typing import NamedTuple

from ..host import call
from ..packages import DEBIAN
from ..steps import Step
from . import node, oci, rootfs, system

_ENGINE, _TOOLBOX = DEBIAN["engine"], DEBIAN["toolbox"]
_HAPROXY_FILES = rootfs.FILES / "haproxy"
# -n: kind asks for more connections than a host's limit on open files may allow.
_HAPROXY_COMMAND = "haproxy -W -db -n 2000 -f /usr/local/etc/haproxy/haproxy.cfg"


class Published(NamedTuple):
    repository: str
    tag: str
    layout: Step
    variable: str | None = None
    """The environment variable that holds the image's reference."""
    in_engine: bool = False
    alias: str | None = None
    """Another name that it has in the engine."""


def _fill_app(root: Path) -> None:
    rootfs.add_skeleton(root)
    rootfs.add_busybox(root, _ENGINE.path)


def _fill_toolbox(root: Path) -> None:
    call("cp", "--archive", "--link", f"{_TOOLBOX.path}/.", root)
    call("find", root / "dev", "-mindepth", "1", "-delete")


def _fill_haproxy(root: Path) -> None:
    _fill_app(root)
    rootfs.add_program(root, "usr/sbin/haproxy", _ENGINE.path / "usr/sbin/haproxy", _ENGINE.path)
    rootfs.add_files(root, _HAPROXY_FILES)


_APP = oci.image("app", [oci.layer("app", _fill_app, _ENGINE)], {"Cmd": ["sh"]})
_TOOLS = oci.image("toolbox", [oci.layer("toolbox", _fill_toolbox, _TOOLBOX)], {"Cmd": ["bash"]})
_HAPROXY = oci.image(
    "haproxy",
    [oci.layer("haproxy", _fill_haproxy, _ENGINE, _HAPROXY_FILES)],
    {"Entrypoint": _HAPROXY_COMMAND.split(), "StopSignal": "SIGUSR1"},
)
_NODE_134 = node.stand_in("v1.34.3", DEBIAN["node"], containerd=DEBIAN["next"])
_NODE_130 = node.stand_in("v1.30.3", DEBIAN["node-bookworm"], containerd=DEBIAN["engine"])
# The name is compiled into kind 0.31.
_KIND_LOAD_BALANCER = "kindest/haproxy:v20251211-v0.29.0-alpha-100-g82a92c5d"

IMAGES = (
    Published("kindest/node", "v1.34.3", _NODE_134, "LAB_NODE_IMAGE", in_engine=True),
    Published("kindest/node", "v1.30.3", _NODE_130, "LAB_NODE_IMAGE_130", in_engine=True),
    Published("lab/app", "1.0", _APP, "LAB_APP_IMAGE"),
    Published("lab/tools", "1.0", _TOOLS, "LAB_TOOLS_IMAGE"),
    Published("lab/network", "1.0", system.NETWORK, "LAB_NETWORK_IMAGE"),
    Published("lab/haproxy", "1.0", _HAPROXY, in_engine=True, alias=_KIND_LOAD_BALANCER),
)
