summary: Policy engine on Open Policy Agent
upstream: https://github.com/open-policy-agent/gatekeeper
notes: |
  Starts once every node has joined, because its webhooks see every object. Each cluster makes
  its own certificate. Other catalog addons do not wait for it unless you give them needs.
since: 3.12.0
versions:
  - version: 3.23.0
    kubernetes: {min: "1.31"}
    sha256: a040ef68f2227c748ab282cd041c474894727520682a41454a232f6a1914b0a6
  - version: 3.20.1
    kubernetes: {min: "1.30"}
    sha256: 0739e094dafedeeeea240dd8bb94f42f5303a6b6b2238e0e0c0966b3d7cbb540
addon:
  needs: [nodes]
  manifests:
    - https://raw.githubusercontent.com/open-policy-agent/gatekeeper/v${version}/deploy/gatekeeper.yaml
  patches:
    - target: {kind: Deployment, name: gatekeeper-controller-manager}
      patch:
        spec: {replicas: 1}
    - target: {kind: PodDisruptionBudget, name: gatekeeper-controller-manager}
      patch:
        spec: {minAvailable: 0}
    - target: {kind: Deployment, name: gatekeeper-(audit|controller-manager)}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: manager
                  readinessProbe: {periodSeconds: 1, failureThreshold: 30}
    # Naming the keys holds the pod back until the Secret is filled, where it would crash.
    - target: {kind: Deployment, name: gatekeeper-audit}
      patch:
        spec:
          template:
            spec:
              volumes:
                - name: cert
                  secret:
                    items:
                      - {key: ca.crt, path: ca.crt}
                      - {key: tls.crt, path: tls.crt}
                      - {key: tls.key, path: tls.key}
  wait:
    # Until it can be called, this webhook lets every object in unchanged.
    - resource: mutatingwebhookconfiguration/gatekeeper-mutating-webhook-configuration
      jsonpath: "{.webhooks[0].clientConfig.caBundle}"
