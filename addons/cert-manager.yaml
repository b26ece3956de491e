summary: Issues and renews TLS certificates
upstream: https://github.com/cert-manager/cert-manager
notes: |
  The image that solves ACME HTTP-01 challenges is not preloaded. If you use them, add
  quay.io/jetstack/cert-manager-acmesolver, with the same tag, to images.extra.
versions:
  - version: 1.21.1
    kubernetes: {min: "1.33", max: "1.36"}
  - version: 1.20.3
    kubernetes: {min: "1.32", max: "1.35"}
  - version: 1.19.6
    kubernetes: {min: "1.31", max: "1.35"}
  - version: 1.18.6
    kubernetes: {min: "1.29", max: "1.33"}
addon:
  needs: []
  manifests:
    - https://github.com/cert-manager/cert-manager/releases/download/v${version}/cert-manager.yaml
  patches:
    - since: 1.10.0
      target: {kind: Deployment, name: cert-manager-webhook}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: cert-manager-webhook
                  readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 15}
