"""Layers written entry by entry with `tarfile`, and a plain model of unpacking them."""

import io
import posixpath
import tarfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from tarfile import CHRTYPE, DIRTYPE, FIFOTYPE, LNKTYPE, REGTYPE, SYMTYPE

XATTR = "SCHILY.xattr."
CAPABILITY = "security.capability"
# cap_net_bind_service=ep, as setcap stores it.
BIND_SERVICE = b"\x01\0\0\x02\0\x04\0\0".ljust(20, b"\0").decode()


@dataclass
class Item:
    """A tar entry. In a tree, `names` lists the paths of a regular file's hard links."""

    name: str
    kind: bytes = REGTYPE
    data: bytes = b""
    target: str = ""
    mode: int = 0o644
    uid: int = 0
    gid: int = 0
    mtime: int = 0
    device: tuple = (0, 0)
    xattrs: dict = field(default_factory=dict)
    names: tuple = ()


def file(name, data=b"", **details):
    return Item(name, REGTYPE, data, **details)


def folder(name, mode=0o755, **details):
    return Item(name, DIRTYPE, mode=mode, **details)


def symlink(name, target, **details):
    return Item(name, SYMTYPE, target=target, mode=0o777, **details)


def hardlink(name, target, **details):
    return Item(name, LNKTYPE, target=target, **details)


def layer_of(items, format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as tar:
        for item in items:
            info = tarfile.TarInfo(item.name)
            info.type, info.size, info.linkname = item.kind, len(item.data), item.target
            info.mode, info.uid, info.gid, info.mtime = item.mode, item.uid, item.gid, item.mtime
            info.devmajor, info.devminor = item.device
            info.pax_headers = {XATTR + key: value for key, value in item.xattrs.items()}
            tar.addfile(info, io.BytesIO(item.data))
    return buffer.getvalue()


def tree_in(archive, root):
    """Path to Item for all under `root` in a tar, whose parents must come first."""
    tree = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for info in tar:
            if not info.name.startswith(f"{root}/"):
                continue
            path = info.name.removeprefix(root)
            parent = posixpath.dirname(path)
            assert path not in tree and posixpath.normpath(path) == path
            assert parent == "/" or tree[parent].kind == DIRTYPE
            tree[path] = (
                tree[info.linkname.removeprefix(root)] if info.islnk() else _item(tar, info)
            )
    return _described(tree)


def _item(tar, info):
    headers = info.pax_headers.items()
    return Item(
        name="",
        kind=info.type,
        data=tar.extractfile(info).read() if info.isfile() else b"",
        target=info.linkname,
        mode=info.mode,
        uid=info.uid,
        gid=info.gid,
        mtime=int(info.mtime),
        device=(info.devmajor, info.devminor),
        xattrs={key.removeprefix(XATTR): value for key, value in headers if key.startswith(XATTR)},
    )


def _described(tree):
    names = {}
    for path in sorted(tree):
        if tree[path].kind == REGTYPE:
            names.setdefault(id(tree[path]), []).append(path)
    return {p: replace(i, name=p, names=tuple(names.get(id(i), ()))) for p, i in tree.items()}


class Refused(Exception):
    """containerd would fail on this entry."""


def unpacked(layers):
    """The model: path to Item, for what overlayfs shows once containerd has unpacked `layers`."""
    tree = {}
    for items in layers:
        upper = {}
        for item in items:
            _unpack(upper, item)
        for path in upper:
            parent, name = posixpath.split(path)
            if name == ".wh..wh..opq":
                if parent != "/":
                    _remove_inside(tree, parent)
            elif name.startswith(".wh."):
                _remove(tree, posixpath.join(parent, name[4:]))
        for path, item in sorted(upper.items()):
            if posixpath.basename(path).startswith(".wh."):
                continue
            if not (_is_folder(upper, path) and _is_folder(tree, path)):
                _remove(tree, path)
            tree[path] = item or tree.get(path) or folder(path)
    return _described(tree)


def _unpack(upper, item):
    """A folder that no entry names is None."""
    path = _locate(upper, item.name)
    if path == "/":
        return
    parent, name = posixpath.split(path)
    parents = _parents(path)
    if any((upper.get(p) and not _is_folder(upper, p)) or _whiteout(p) in upper for p in parents):
        raise Refused
    if name.startswith(".wh.") and {path, posixpath.join(parent, name[4:])} & upper.keys():
        raise Refused
    node = replace(item)
    if item.kind == LNKTYPE:
        target = _locate(upper, item.target)
        node = upper.get(target)
        # What the link replaces is gone before its target is looked up.
        rest = dict(upper)
        _remove(rest, path)
        if _locate(rest, item.target) != target or target not in rest:
            raise Refused
        if not node or node.kind != REGTYPE or ".wh." in target:
            raise Refused
        node.mode, node.uid, node.gid, node.mtime = item.mode, item.uid, item.gid, item.mtime
        node.xattrs = {k: v for k, v in node.xattrs.items() if k != CAPABILITY} | item.xattrs
    upper.update({p: None for p in parents if p not in upper})
    upper.pop(_whiteout(path), None)
    if not (item.kind == DIRTYPE and _is_folder(upper, path)):
        _remove(upper, path)
    upper[path] = node


def _locate(tree, name):
    parent, last = posixpath.split(posixpath.normpath("/" + name.lstrip("/")))
    return posixpath.join(_follow(tree, "/", parent, 0), last)


def _follow(tree, here, path, depth):
    if depth > 8:
        raise Refused
    here = "/" if path.startswith("/") else here
    for name in filter(None, path.split("/")):
        step = posixpath.normpath(posixpath.join(here, name))
        item = tree.get(step)
        if item and item.kind not in (SYMTYPE, DIRTYPE):
            raise Refused
        is_link = item and item.kind == SYMTYPE
        here = _follow(tree, here, item.target, depth + 1) if is_link else step
    return here


def _parents(path):
    return [path[:at] for at in range(1, len(path)) if path[at] == "/"]


def _whiteout(path):
    parent, name = posixpath.split(path)
    return posixpath.join(parent, f".wh.{name}")


def _is_folder(tree, path):
    return path in tree and (tree[path] is None or tree[path].kind == DIRTYPE)


def _remove(tree, path):
    tree.pop(path, None)
    _remove_inside(tree, path)


def _remove_inside(tree, path):
    for inside in [p for p in tree if p.startswith(f"{path}/")]:
        del tree[inside]


def random_layers(rng, count=4, size=25, wild=True):
    """Layers over so few names that entries often collide.

    Unless `wild`, they avoid what has a plain meaning but trips containerd up.
    """
    layers, hiding = [], set()
    for _ in range(count):
        items, upper = [], {}
        while len(items) < size:
            item = _random_item(rng, items)
            with suppress(Refused):
                if wild or not _trips_containerd(item, upper, hiding):
                    _unpack(upper, item)
                    items.append(item)
        layers.append(items)
        hiding |= {_hidden_by(path) for path in upper if not _is_folder(upper, path)}
    return layers


def _hidden_by(path):
    return path.removesuffix("/.wh..wh..opq").replace(".wh.", "")


def _trips_containerd(item, upper, hiding):
    path = _locate(upper, item.name)
    # It unpacks a first layer in another way, in which an opaque marker removes implicit parents.
    if ".wh." in path and not hiding:
        return True
    # It looks for an implicit parent in each lower layer: it fails on a file or a symlink loop,
    # and takes the mode and owner of a folder that has been removed.
    implicit = {parent for parent in _parents(path) if parent not in upper}
    if any(hiding.intersection([parent, *_parents(parent)]) for parent in implicit):
        return True
    implicit |= {p for p in upper if upper[p] is None}
    opaque = {_hidden_by(p) for p in (*upper, path) if p.endswith(".opq")}
    if any(opaque.intersection(_parents(parent)) for parent in implicit):
        return True
    # At the end it looks up each folder's name again, to set its time.
    if _is_folder(upper, path):
        return item.kind != DIRTYPE
    return path in upper and upper[path].kind == SYMTYPE


def _random_item(rng, earlier):
    def path(extra=()):
        names = ["a", "a", "b", "b", "c", "caf\udce9", "long" * 30, *extra]
        return "/".join(rng.choices(names, k=rng.randint(1, 3)))

    name = rng.choice(["", "", "", "./", "/", "../"]) + path()
    parent, last = posixpath.split(name)
    owner = {
        "uid": rng.choice([0, 1000, 3_000_000]),
        "gid": rng.choice([0, 50]),
        "mtime": rng.randrange(1, 2**31),
    }
    details = {"mode": rng.choice([0o644, 0o755, 0o600, 0o4755]), **owner}
    xattrs = rng.choice([{}, {}, {CAPABILITY: BIND_SERVICE}, {"user.note": "a=b\n"}])
    data = rng.randbytes(rng.choice([0, 1, 511, 512, 513]))
    linked = rng.choice(earlier).name if earlier else path()
    choices = {
        6: [file(name, data, xattrs=xattrs, **details)],
        4: [folder(name, rng.choice([0o755, 0o700, 0o1777]), **owner)],
        3: [
            symlink(name, rng.choice(["", "/", "../", "../../../"]) + path(["."]), **owner),
            hardlink(name, linked, xattrs=xattrs, **details),
        ],
        2: [file(posixpath.join(parent, f".wh.{last}"))],
        1: [
            file(f"{name}/.wh..wh..opq"),
            Item(name, FIFOTYPE, **details),
            Item(name, CHRTYPE, device=(1, 3), **details),
        ],
    }
    return rng.choice([item for weight, items in choices.items() for item in items * weight])
