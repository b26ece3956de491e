# A metrics API that is Available, and leaves out the worker until it has been asked three times.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: metrics, namespace: metrics}
---
apiVersion: v1
kind: Service
metadata: {name: metrics}
spec:
  selector: {app: metrics}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: metrics
          image: ${vars.tools}
          env: [{name: CLUSTER, value: "${cluster.name}"}]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
          command: [python3, -c]
          args:
            - |
              import http.server, itertools, json, os, socketserver, ssl

              GROUP = "metrics.k8s.io/v1beta1"
              asked = itertools.count()

              class Handler(http.server.BaseHTTPRequestHandler):
                  def do_GET(self):
                      path = self.path.partition("?")[0]
                      body = {"kind": "APIResourceList", "groupVersion": GROUP, "resources": []}
                      if path.endswith("/nodes"):
                          roles = ["control-plane", "worker"][: 1 + (next(asked) >= 3)]
                          body = {"items": [{"metadata": {"name": f"{os.environ['CLUSTER']}-{r}"}} for r in roles]}
                      self.send_response(200 if GROUP in path else 404)
                      self.send_header("Content-Type", "application/json")
                      self.end_headers()
                      self.wfile.write(json.dumps(body).encode())

              os.system("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
                        " -subj /CN=metrics -keyout /tmp/key -out /tmp/crt")
              context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
              context.load_cert_chain("/tmp/crt", "/tmp/key")
              socketserver.ThreadingTCPServer.request_queue_size = 128
              server = socketserver.ThreadingTCPServer(("", 8443), Handler)
              server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
              server.serve_forever()
