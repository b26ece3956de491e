summary: Istio's CRDs, which the entry istio brings by itself
upstream: https://github.com/istio/istio
notes: |
  Needs helm to build. List it beside istio only to change it, as to take it from a mirror.
since: 1.22.0
versions:
  - version: 1.30.3
    kubernetes: {min: "1.32"}
  - version: 1.29.6
    kubernetes: {min: "1.30"}
  - version: 1.28.10
    kubernetes: {min: "1.30"}
addon:
  needs: []
  namespace: istio-system
  helm:
    repo: https://istio-release.storage.googleapis.com/charts
    chart: base
    version: ${version}
