"""Catalog entries, built from local copies of their upstream files and sent to an API server."""

import json
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from nodeimg.bundle.prepare import prepare
from nodeimg.config.load import load_config
from nodeimg.support.cache import Cache
from nodeimg.support.context import Context
from nodeimg.support.lock import Lock
from nodeimg.support.net import Http
from nodeimg.support.progress import Progress

FACTS = {
    "loadBalancerRanges": "172.18.255.200-172.18.255.215",
    "podSubnet": "10.77.0.0/16",
    "apiServerHost": "kind-control-plane",
    "apiServerPort": "6443",
}


@contextmanager
def mirror(folder):
    """An Http that gets https://HOST/PATH from folder/HOST/PATH, over loopback."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:

        class Mirrored(Http):
            def get(self, url, *args, **options):
                local = url.replace("https://", f"http://127.0.0.1:{server.server_port}/", 1)
                return super().get(local, *args, **options)

        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield Mirrored()
        finally:
            server.shutdown()


def bundle_of(path, http):
    config = load_config(str(path), progress=Progress())
    return prepare(config, Context(Cache(), Lock(None), http, Progress()))


def objects_of(bundle):
    """In the order of their files, with the cluster's facts filled in as at boot."""
    texts = (data.decode() for name, data in bundle.files.items() if name.startswith("manifests/"))
    fill = partial(re.sub, r"\$\{cluster\.(\w+)\}", lambda found: FACTS[found[1]])
    return [json.loads(fill(text)) for text in texts]


def refusals(server, objects):
    """Namespaces and CRDs are created; the rest is tried without being stored."""
    answers = [server.apply(body) for body in objects if body["kind"] == "Namespace"]
    answers += [
        server.define(body) for body in objects if body["kind"] == "CustomResourceDefinition"
    ]
    rest = (
        body for body in objects if body["kind"] not in ("Namespace", "CustomResourceDefinition")
    )
    answers += [server.apply(body, dry_run=True) for body in rest]
    return [answer for answer in answers if answer]
