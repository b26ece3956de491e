# The hardest kind to wait for: it fails open, has no readiness probe, and listens late.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: stamp}
webhooks:
  - name: stamp.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {service: {name: stamp, namespace: webhook}}
    objectSelector: {matchLabels: {stamp: wanted}}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: webhook}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: certificate}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: certificate
          image: ${vars.tools}
          command: [sh, -ec]
          args:
            - |
              openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                -subj /CN=stamp -addext subjectAltName=DNS:stamp.webhook.svc -keyout /tmp/key -out /tmp/crt
              crt=$(base64 -w0 /tmp/crt) key=$(base64 -w0 /tmp/key)
              cd /var/run/secrets/kubernetes.io/serviceaccount
              patch() {
                until curl -fsS -m 2 -o /dev/null --cacert ca.crt -H "Authorization: Bearer $(cat token)" \
                  -X PATCH -H "Content-Type: application/$1" --data-binary "$3" \
                  "https://$KUBERNETES_SERVICE_HOST/$2?fieldManager=certificate"; do sleep 0.3; done
              }
              patch apply-patch+yaml api/v1/namespaces/webhook/secrets/tls \
                "{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {crt: $crt, key: $key}}"
              patch json-patch+json apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/stamp \
                '[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"'"$crt"'"}]'
---
apiVersion: v1
kind: Service
metadata: {name: stamp}
spec:
  selector: {app: stamp}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stamp}
spec:
  selector: {matchLabels: {app: stamp}}
  template:
    metadata: {labels: {app: stamp}}
    spec:
      terminationGracePeriodSeconds: 0
      volumes: [{name: tls, secret: {secretName: tls}}]
      containers:
        - name: stamp
          image: ${vars.tools}
          volumeMounts: [{name: tls, mountPath: /tls}]
          command: [python3, -c]
          args:
            - |
              import base64, http.server, json, socketserver, ssl, time

              class Handler(http.server.BaseHTTPRequestHandler):
                  def do_POST(self):
                      review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                      request = review.pop("request")
                      review["response"] = {"uid": request["uid"], "allowed": True}
                      if request["kind"]["kind"] == "ConfigMap" and "/validate" not in self.path:
                          patch = b'[{"op":"add","path":"/data","value":{"stamped":"yes"}}]'
                          review["response"] |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
                      self.send_response(200)
                      self.send_header("Content-Type", "application/json")
                      self.end_headers()
                      self.wfile.write(json.dumps(review).encode())

              time.sleep(3)
              context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
              context.load_cert_chain("/tls/crt", "/tls/key")
              socketserver.ThreadingTCPServer.allow_reuse_address = True
              socketserver.ThreadingTCPServer.request_queue_size = 128
              server = socketserver.ThreadingTCPServer(("", 8443), Handler)
              server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
              server.serve_forever()
