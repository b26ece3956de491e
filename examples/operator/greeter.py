"""A very small operator: it answers each Greeting in the Greeting's status."""

import json
import os
import ssl
import sys
import time
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
HOST = os.environ["KUBERNETES_SERVICE_HOST"]
API = f"https://{f'[{HOST}]' if ':' in HOST else HOST}/apis/example.test/v1"
TLS = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")


def call(path: str, patch: object = None) -> HTTPResponse:
    headers = {
        "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
        "Content-Type": "application/merge-patch+json",
    }
    body = json.dumps(patch).encode() if patch else None
    request = Request(API + path, body, headers, method="PATCH" if patch else "GET")
    response: HTTPResponse = urlopen(request, context=TLS)
    return response


def answer(greeting: dict[str, Any]) -> None:
    about = greeting["metadata"]
    status = {
        "text": f"Hello, {greeting['spec']['to']}. {os.environ['SIGNATURE']}",
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    if greeting.get("status") != status:
        path = f"/namespaces/{about['namespace']}/greetings/{about['name']}/status"
        call(path, {"status": status}).close()


def main() -> None:
    while True:
        try:
            with call("/greetings?watch=1") as changes:
                Path("/tmp/watching").touch()
                for change in map(json.loads, changes):
                    if change["type"] in ("ADDED", "MODIFIED"):
                        answer(change["object"])
        except OSError as error:
            sys.stderr.write(f"trying again: {error}\n")
            time.sleep(0.5)


if __name__ == "__main__":
    main()
