summary: ServiceMonitor, PrometheusRule and the other CRDs, with no operator
upstream: https://github.com/prometheus-operator/prometheus-operator
notes: |
  For charts and manifests that hold monitoring objects. This is upstream's small edition
  of the CRDs, without the descriptions that kubectl explain prints.
provides: the Prometheus operator's CRDs
versions:
  - version: 0.93.0
    kubernetes: {min: "1.25"}
addon:
  needs: []
  manifests:
    - https://github.com/prometheus-operator/prometheus-operator/releases/download/v${version}/stripped-down-crds.yaml
