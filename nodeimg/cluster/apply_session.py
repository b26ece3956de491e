"""One exec that reads and changes a node's plan, with node/remote/session at the other end."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from queue import SimpleQueue
from tarfile import REGTYPE

from nodeimg.cluster.node import Node
from nodeimg.oci.tar import END, Inode, header, padding
from nodeimg.support.errors import Unavailable
from nodeimg.support.resources import NODE_FILES, node_script
from nodeimg.support.tools import tool_output


class NodeSession:
    """Files go by `addons/PATH` and `state/PATH`."""

    def __init__(self, requests: SimpleQueue[bytes | None], output: Iterator[bytes]) -> None:
        self._requests, self._output = requests, output
        self._rest = b""
        self.has_answered = False

    def ask(self, request: str, payload: bytes = b"") -> bytes:
        self._requests.put(f"{request}\n".encode() + payload)
        return self._answer()

    def read(self, names: Iterable[str]) -> list[bytes]:
        """A missing file reads as empty."""
        names = list(names)
        self._requests.put(f"read {' '.join(names)}\n".encode())
        return [self._answer() for _ in range(len(names) + 1)][:-1]

    def send(self, files: Mapping[str, bytes]) -> None:
        """Puts files aside in the node, for the request `store` or `commit`."""
        parts = []
        for name, data in files.items():
            mode = 0o755 if name.startswith("addons/bin/") else 0o644
            parts += [
                header(name.encode(), Inode(REGTYPE, mode, size=len(data))),
                data,
                padding(len(data)),
            ]
        archive = b"".join([*parts, END])
        self.ask(f"receive {len(archive)}", archive)

    def _answer(self) -> bytes:
        while (end := self._rest.find(b"\0")) < 0:
            if (chunk := next(self._output, None)) is None:
                raise Unavailable("the node ended the connection", "Run the command again.")
            self._rest += chunk
        answer, self._rest = self._rest[:end], self._rest[end + 1 :]
        self.has_answered = True
        return answer


@contextmanager
def session(node: Node) -> Iterator[NodeSession]:
    """Connects in the background. Of two on one node, the second waits in its first request."""
    script = node_script("lib/common.sh", "remote/session")
    requests: SimpleQueue[bytes | None] = SimpleQueue()
    argv = node.command("bash", "-u", "-o", "pipefail", "-c", script, stdin=True)
    with closing(tool_output(argv, stdin=iter(requests.get, None))) as output:
        try:
            next(output)
            yield (link := NodeSession(requests, output))
        finally:
            requests.put(None)
        if link.has_answered:
            list(output)


def node_scripts() -> dict[str, bytes]:
    """What runs a plan, by the names under which a session takes it."""
    files = [NODE_FILES / "bin" / name for name in ("apply", "start", "wait")]
    files += (path for path in (NODE_FILES / "lib").glob("[!.]*") if path.is_file())
    unit = NODE_FILES / "systemd" / "nodeimg-addons.service"
    scripts = {f"addons/{path.parent.name}/{path.name}": path.read_bytes() for path in files}
    return scripts | {unit.name: unit.read_bytes()}
