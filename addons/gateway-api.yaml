summary: The Gateway API CRDs of the standard channel
upstream: https://github.com/kubernetes-sigs/gateway-api
notes: |
  CRDs only, for a controller that does not bring its own. From 1.5 on, Kubernetes 1.30
  refuses the TLSRoute CRD.
provides: the Gateway API CRDs
versions:
  - version: 1.6.1
    kubernetes: {min: "1.31"}
  - version: 1.5.1
    kubernetes: {min: "1.31"}
  - version: 1.4.1
    kubernetes: {min: "1.30"}
addon:
  needs: []
  manifests:
    - https://github.com/kubernetes-sigs/gateway-api/releases/download/v${version}/standard-install.yaml
