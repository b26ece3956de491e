summary: Runs PostgreSQL clusters
upstream: https://github.com/cloudnative-pg/cloudnative-pg
notes: |
  The PostgreSQL image that a Cluster gets by default is preloaded: if yours name another,
  list it under images.skip. That of PgBouncer, for a Pooler, is not.
versions:
  - version: 1.30.0
    kubernetes: {min: "1.34", max: "1.36"}
    sha256: f8bede43fe4ee0d478c2355b204a36876b2ae4faac60f2a9452280b293da3b88
    images: [ghcr.io/cloudnative-pg/postgresql:18.4-system-trixie]
  - version: 1.29.2
    kubernetes: {min: "1.33", max: "1.35"}
    sha256: 856312bb13e64c5b03861092eac9045e45f7b7d601aafe75a9016260a762ac8a
    images: [ghcr.io/cloudnative-pg/postgresql:18.4-system-trixie]
  - version: 1.28.4
    kubernetes: {min: "1.32", max: "1.35"}
    sha256: 8f24b9163df8ff771fc398de885e6c4052f31a1289f921f9d23024eff5e8ebbe
    images: [ghcr.io/cloudnative-pg/postgresql:18.4-system-trixie]
  - version: 1.26.3
    kubernetes: {min: "1.30", max: "1.33"}
    sha256: e465d8c3474a3fa6533938082c041322a208a66746f23d42083ed375a9339a6a
    images: [ghcr.io/cloudnative-pg/postgresql:18.1-system-trixie]
addon:
  needs: []
  manifests:
    - https://raw.githubusercontent.com/cloudnative-pg/cloudnative-pg/v${version}/releases/cnpg-${version}.yaml
  patches:
    - target: {kind: Deployment, name: cnpg-controller-manager}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: manager
                  readinessProbe: {periodSeconds: 1, failureThreshold: 30}
                  # With a tenth of a core, it may not start before its probes give up.
                  resources: {limits: {cpu: null}}
    - since: 1.25.1
      target: {kind: Deployment, name: cnpg-controller-manager}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: manager
                  startupProbe: {periodSeconds: 1, failureThreshold: 60}
