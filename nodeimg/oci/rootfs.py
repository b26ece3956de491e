"""An image's root filesystem, in memory, as containerd's overlayfs snapshotter would show it.

Like containerd, this unpacks each layer into an empty tree and then lays that over the layers
below. So a path follows the symlinks of its own layer, and a folder hides a lower symlink.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from tarfile import CHRTYPE, DIRTYPE, LNKTYPE, SYMTYPE
from typing import TypeVar

from nodeimg.oci.tar import Inode
from nodeimg.oci.untar import BadLayer

_WHITEOUT = b".wh."
_OPAQUE = b".wh..wh..opq"
_CAPABILITY = b"security.capability"
_MAX_PATH = 4095
_MAX_SYMLINKS = 255

N = TypeVar("N")


@dataclass(slots=True)
class _Folder:
    """`inode` is None if no entry named the folder. The last two fields hide lower layers."""

    inode: Inode | None = None
    children: dict[bytes, _Folder | Inode] = field(default_factory=dict)
    whiteouts: set[bytes] | None = None
    opaque: bool = False


class RootFilesystem:
    def __init__(self) -> None:
        self._root = _Folder()

    def add_layer(self, entries: Iterable[tuple[bytes, Inode]]) -> None:
        layer = _Layer(self._root)
        for name, inode in entries:
            layer.unpack(name, inode)
        # overlayfs never takes a layer's root for opaque.
        layer.root.opaque = False
        _overlay(self._root, layer.root)

    def walk(self) -> Iterator[tuple[bytes, Inode]]:
        """Each path, from `/`, with a folder before its content. Hard links share an inode."""
        stack = [(b"", iter(self._root.children.items()))]
        while stack:
            parent, children = stack[-1]
            for name, node in children:
                path = parent + b"/" + name
                if len(path) > _MAX_PATH:
                    raise BadLayer(f"the path {_shown(path)} is too long for Linux")
                if isinstance(node, Inode):
                    yield path, node
                elif not name.startswith(_WHITEOUT):
                    yield path, node.inode or Inode(DIRTYPE, 0o755)
                    stack.append((path, iter(node.children.items())))
                    break
            else:
                stack.pop()


class _Layer:
    def __init__(self, below: _Folder) -> None:
        self.root = _Folder()
        self._below = below
        self._folders: dict[bytes, _Folder] = {}

    def unpack(self, path: bytes, inode: Inode) -> None:
        parent, _, name = _clean(path).rpartition(b"/")
        if not name:
            return  # containerd ignores an entry for the root.
        folder = self._folders.get(parent) or self._make_folder(parent)
        if name == _OPAQUE:
            folder.opaque = True
        elif name.startswith(_WHITEOUT):
            _hide(folder, name.removeprefix(_WHITEOUT))
        elif inode.kind == CHRTYPE and inode.device == (0, 0):
            _hide(folder, name)  # This device is overlayfs's own whiteout.
        else:
            self._place(folder, name, self._link(inode) if inode.kind == LNKTYPE else inode)

    def _place(self, folder: _Folder, name: bytes, inode: Inode) -> None:
        old = folder.children.get(name)
        if inode.kind == DIRTYPE and isinstance(old, _Folder):
            old.inode = inode
            return
        if old or inode.kind == SYMTYPE:
            self._folders.clear()
        if folder.whiteouts:
            folder.whiteouts.discard(name)
        folder.children[name] = _Folder(inode) if inode.kind == DIRTYPE else inode

    def _make_folder(self, path: bytes) -> _Folder:
        folder = self.root
        for name in _resolve(self.root, path):
            child = folder.children.get(name) or folder.children.setdefault(name, _Folder())
            if isinstance(child, Inode):
                raise BadLayer(f"it writes into {_shown(path)}, which is not a folder")
            folder = child
        self._folders[path] = folder
        return folder

    def _link(self, link: Inode) -> Inode:
        """The inode that a hard link names, which takes on the link's metadata."""
        inode = _find(self.root, link.target) or _find(self._below, link.target)
        if not isinstance(inode, Inode):
            raise BadLayer(f"it has a hard link to {_shown(link.target)}, which is not a file")
        inode.mode, inode.uid, inode.gid, inode.mtime = link.mode, link.uid, link.gid, link.mtime
        # Setting the owner, even to the same one, drops capabilities.
        kept = {key: value for key, value in inode.xattrs if key != _CAPABILITY}
        inode.xattrs = tuple((kept | dict(link.xattrs)).items())
        return inode


def _clean(path: bytes) -> bytes:
    """`path` from the root, which `..` cannot leave."""
    return posixpath.normpath(b"/" + path.lstrip(b"/"))


def _hide(folder: _Folder, name: bytes) -> None:
    folder.whiteouts = folder.whiteouts or set()
    folder.whiteouts.add(name)


def resolve(
    path: bytes, root: N, child: Callable[[N, bytes], N], target: Callable[[N], bytes]
) -> list[bytes] | None:
    """The names that lead from `root` to `path` through no symlink, or None for a loop.

    They need not exist. `target` is empty for a node that is no symlink.
    """
    names: list[bytes] = []
    nodes, todo, followed = [root], path.split(b"/")[::-1], 0
    while todo:
        name = todo.pop()
        if name == b".." and names:
            del names[-1], nodes[-1]
        if name in (b"", b".", b".."):
            continue
        node = child(nodes[-1], name)
        if not (link := target(node)):
            names.append(name)
            nodes.append(node)
            continue
        if (followed := followed + 1) > _MAX_SYMLINKS:
            return None
        if link.startswith(b"/"):
            del names[:], nodes[1:]
        todo += link.split(b"/")[::-1]
    return names


def _resolve(root: _Folder | Inode | None, path: bytes) -> list[bytes]:
    if len(path) > _MAX_PATH:
        raise BadLayer(f"the path {_shown(path)} is too long for Linux")
    if (names := resolve(path, root, _child, _target)) is None:
        raise BadLayer(f"the symlinks in {_shown(path)} form a loop")
    return names


def _target(node: _Folder | Inode | None) -> bytes:
    return node.target if isinstance(node, Inode) and node.kind == SYMTYPE else b""


def _find(root: _Folder, path: bytes) -> _Folder | Inode | None:
    parent, _, last = _clean(path).rpartition(b"/")
    node: _Folder | Inode | None = root
    for name in (*_resolve(root, parent), last):
        node = _child(node, name)
    return node


def _child(node: _Folder | Inode | None, name: bytes) -> _Folder | Inode | None:
    return node.children.get(name) if isinstance(node, _Folder) else None


def _overlay(bottom: _Folder, top: _Folder) -> None:
    """Moves what `top` holds into `bottom`."""
    pairs = [(bottom, top)]
    while pairs:
        lower, upper = pairs.pop()
        if upper.opaque:
            lower.children.clear()
        for name in upper.whiteouts or ():
            lower.children.pop(name, None)
        for name, node in upper.children.items():
            old = lower.children.get(name)
            if isinstance(node, _Folder) and isinstance(old, _Folder):
                old.inode = node.inode or old.inode
                pairs.append((old, node))
            else:
                lower.children[name] = node


def _shown(path: bytes) -> str:
    return repr(os.fsdecode(path[:200]))
