"""A read-only stand-in for the API server, which tells helm of the cluster that a chart will get.

It answers for the version, for discovery, and for `lookup`. It listens on loopback under a path
that only this run of helm knows, since it may serve an earlier addon's Secrets.
"""

from __future__ import annotations

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import unquote

from nodeimg.kube.model import Json
from nodeimg.sources.model import ApiKind, Lookup

_NOT_FOUND = {"apiVersion": "v1", "kind": "Status", "reason": "NotFound", "code": 404}


class StandIn:
    """Helm lists the API groups twice: for the chart's capabilities, and after rendering.

    From the second time on it only checks the chart's objects, which is not its job here. It is
    then told that the kinds in `tolerated` exist as well, and that no object does.
    """

    def __init__(
        self,
        version: str,
        kinds: Collection[ApiKind],
        tolerated: Iterable[ApiKind],
        find: Callable[[Lookup], list[Json]],
    ) -> None:
        self._version, self._find = version, find
        self._before = _by_version(kinds)
        self._after = _by_version({*kinds, *tolerated})
        self._listings = 0

    def answer(self, path: list[str]) -> Json | None:
        self._listings += path == ["apis"]
        rendered = self._listings > 1
        served = self._after if rendered else self._before
        match path:
            case ["version"]:
                major, minor, _ = self._version.split(".", 2)
                return {"major": major, "minor": minor, "gitVersion": f"v{self._version}"}
            case ["api"]:
                return {"kind": "APIVersions", "versions": ["v1"]}
            case ["apis"]:
                return _groups(served)
            case ["api", "v1", *rest]:
                api_version = "v1"
            case ["apis", group, version, *rest]:
                api_version = f"{group}/{version}"
            case _:
                return None
        # An empty list for an unknown version, so that `lookup` finds nothing instead of failing.
        kinds = served.get(api_version, [])
        if not rest:
            return _resources(api_version, kinds)
        return None if rendered else self._objects(kinds, rest)

    def _objects(self, kinds: list[ApiKind], path: list[str]) -> Json | None:
        namespace = path[1] if len(path) > 2 and path[0] == "namespaces" else ""
        plural, name, *_ = *path[2 if namespace else 0 :], ""
        if not (kind := next((kind for kind in kinds if kind.plural == plural), None)):
            return None
        found = self._find(Lookup(kind.api_version, kind.name, namespace, name))
        if not kind.namespaced:
            found = [body | {"metadata": _without_namespace(body["metadata"])} for body in found]
        if name:
            return found[0] if found else None
        return {
            "apiVersion": kind.api_version,
            "kind": f"{kind.name}List",
            "metadata": {},
            "items": found,
        }


@contextmanager
def serving(stand_in: StandIn) -> Iterator[Json]:
    """Gives a kubeconfig that leads to it. Raises on leaving if it failed to answer."""
    prefix = secrets.token_hex(16)
    failures: list[Exception] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            first, *path = map(unquote, self.path.partition("?")[0].strip("/").split("/"))
            try:
                answer = stand_in.answer(path) if first == prefix else None
            except Exception as error:
                failures.append(error)
                answer = None
            body = json.dumps(answer or _NOT_FOUND).encode()
            self.send_response(200 if answer else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/{prefix}"
        try:
            yield {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "nodeimg", "cluster": {"server": url}}],
                "contexts": [{"name": "nodeimg", "context": {"cluster": "nodeimg"}}],
                "current-context": "nodeimg",
            }
        finally:
            server.shutdown()
            if failures:
                raise failures[0]


class _Server(ThreadingTCPServer):
    daemon_threads = True
    # Helm asks for all API versions at once.
    request_queue_size = 512

    def handle_error(self, request: object, client_address: object) -> None:
        """Helm may end with a connection open, which is no news."""


def _without_namespace(metadata: Json) -> Json:
    return {key: value for key, value in metadata.items() if key != "namespace"}


def _by_version(kinds: Iterable[ApiKind]) -> dict[str, list[ApiKind]]:
    by_version = defaultdict(list)
    for kind in sorted(kinds):
        by_version[kind.api_version].append(kind)
    return by_version


def _groups(api_versions: Iterable[str]) -> Json:
    versions = defaultdict(list)
    for api_version in api_versions:
        group, _, version = api_version.rpartition("/")
        if group:
            versions[group].append({"groupVersion": api_version, "version": version})
    groups = [
        {"name": group, "versions": listed, "preferredVersion": listed[0]}
        for group, listed in versions.items()
    ]
    return {"apiVersion": "v1", "kind": "APIGroupList", "groups": groups}


def _resources(api_version: str, kinds: list[ApiKind]) -> Json:
    resources = [
        {"name": kind.plural, "kind": kind.name, "namespaced": kind.namespaced, "verbs": ["get"]}
        for kind in kinds
        if kind.name
    ]
    return {"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}
