"""Filling the folder that becomes a layer."""

import re
import shutil
from pathlib import Path

from ..host import SOURCE, call

FILES = SOURCE / "files"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
_LOADER = "ld-linux-x86-64.so.2"


def loader(debian: Path) -> list[str | Path]:
    """Return the words that run a program on the host with the libraries of a Debian root."""
    return [debian / LIBRARIES / _LOADER, "--library-path", debian / LIBRARIES]


def add_skeleton(root: Path) -> None:
    """Lay out a merged /usr, a /tmp and the users root and nobody."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    (root / "root").mkdir()
    write(root, "etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")
    write(root, "etc/group", "root:x:0:\nnobody:x:65534:\n")


def add_busybox(root: Path, debian: Path) -> None:
    busybox = debian / "usr/bin/busybox"
    link(root, "usr/bin/busybox", busybox)
    for applet in call(busybox, "--list").split():
        if not (root / "usr/bin" / applet).exists():
            (root / "usr/bin" / applet).symlink_to("busybox")


def add_program(root: Path, name: str, program: Path, debian: Path) -> None:
    """Add a program or plugin, and the libraries that it needs from a Debian root."""
    link(root, name, program)
    with program.open("rb") as file:
        static = b".so." not in file.read(1 << 20)
    if static:
        return
    link(root, f"usr/lib64/{_LOADER}", debian / LIBRARIES / _LOADER)
    listing = call(*loader(debian), "--list", program)
    for library in re.findall(r"^\s*([^/\s]+) => ", listing, re.MULTILINE):
        link(root, f"{LIBRARIES}/{library}", debian / LIBRARIES / library)


def add_iptables(root: Path, debian: Path) -> None:
    add_program(root, "usr/sbin/xtables-nft-multi", debian / "usr/sbin/xtables-nft-multi", debian)
    for family in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            (root / "usr/sbin" / f"{family}{suffix}").symlink_to("xtables-nft-multi")
    extensions = f"{LIBRARIES}/xtables"
    shutil.copytree(debian / extensions, root / extensions, symlinks=True)
    link(root, f"{LIBRARIES}/libm.so.6", debian / LIBRARIES / "libm.so.6")


def add_files(root: Path, source: Path) -> None:
    """Copy a folder of the checkout. Scripts become executable, whatever their mode there."""
    for file in source.rglob("*"):
        if file.is_file():
            write(root, str(file.relative_to(source)), file.read_text())


def link(root: Path, name: str, source: Path) -> None:
    target = root / name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.hardlink_to(source.resolve())


def write(root: Path, name: str, text: str) -> None:
    target = root / name
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # It may be a hard link into another step's folder.
    target.write_text(text)
    target.chmod(0o755 if text.startswith("#!") else 0o644)
