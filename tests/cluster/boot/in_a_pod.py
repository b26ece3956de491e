"""What the pods of test_install.py run.

`self-signed NAME` and `mounted NAME` serve a webhook that marks what it admits. `issue` makes the
Secret and CA that a Cert asks for, and `hook NAME` makes them once it has seen a Gadget.
"""

import base64
import http.server
import json
import os
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
HOME = (ACCOUNT / "namespace").read_text()
VERB, NAME = sys.argv[1:]


def call(method, path, body=None, content="json"):
    token = (ACCOUNT / "token").read_text()
    request = urllib.request.Request(
        f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/{path}",
        body and json.dumps(body).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": f"application/{content}"},
        method=method,
    )
    context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    while True:
        try:
            return json.load(urllib.request.urlopen(request, context=context))
        except urllib.error.HTTPError as error:
            # The server asks for patience while it fills its cache of a new kind.
            if error.code != 429:
                raise
            time.sleep(0.2)


def certify(name):
    command = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
        f"-addext subjectAltName=DNS:{name}.{HOME}.svc -keyout /tmp/key -out /tmp/crt"
    )
    subprocess.run(command.split(), check=True)
    data = {n: base64.b64encode(Path("/tmp", n).read_bytes()).decode() for n in ("key", "crt")}
    call("POST", f"api/v1/namespaces/{HOME}/secrets", {"metadata": {"name": name}, "data": data})
    entry = {"name": f"{name}.example.com", "clientConfig": {"caBundle": data["crt"]}}
    path = f"apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}"
    call("PATCH", path, {"webhooks": [entry]}, "strategic-merge-patch+json")


class Marker(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = json.dumps([{"op": "add", "path": "/spec/admittedBy", "value": NAME}])
        review["response"] = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(patch.encode()).decode(),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def serve(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{folder}/crt", f"{folder}/key")
    server = http.server.ThreadingHTTPServer(("", 8443), Marker)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    server.serve_forever()


if VERB == "issue":
    while not (certs := call("GET", f"apis/example.com/v1/namespaces/{HOME}/certs")["items"]):
        time.sleep(0.2)
    certify(certs[0]["spec"]["secretName"])
elif VERB == "hook":
    call("GET", f"apis/example.com/v1/namespaces/{HOME}/gadgets/g")
    certify(NAME)
elif VERB == "self-signed":
    certify(NAME)
    serve("/tmp")
else:
    serve("/tls")
