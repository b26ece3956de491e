summary: CPU and memory figures for kubectl top and autoscalers
upstream: https://github.com/kubernetes-sigs/metrics-server
notes: |
  Runs with --kubelet-insecure-tls, because kind's kubelets sign their own certificates.
  It scrapes every 10 seconds, the least it allows, as a node's first figure takes two scrapes.
since: 0.4.0
versions:
  - version: 0.9.0
    kubernetes: {min: "1.34"}
  - version: 0.8.1
    kubernetes: {min: "1.31"}
  - version: 0.7.2
    kubernetes: {min: "1.27"}
addon:
  needs: []
  manifests:
    - https://github.com/kubernetes-sigs/metrics-server/releases/download/v${version}/components.yaml
  patches:
    - target: {kind: Deployment, name: metrics-server}
      patch:
        - {op: add, path: /spec/template/spec/containers/0/args/-, value: --kubelet-insecure-tls}
        - {op: add, path: /spec/template/spec/containers/0/args/-, value: --metric-resolution=10s}
    - since: 0.7.0
      target: {kind: Deployment, name: metrics-server}
      patch:
        - {op: add, path: /spec/template/spec/containers/0/args/-, value: --kubelet-request-timeout=9s}
    - target: {kind: Deployment, name: metrics-server}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: metrics-server
                  readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 30}
