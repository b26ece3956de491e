summary: Deploys from git repositories
upstream: https://github.com/argoproj/argo-cd
notes: |
  Goes into the namespace argocd, which its role bindings name. Each cluster makes its own
  admin password at boot, in the Secret argocd-initial-admin-secret.
versions:
  - version: 3.5.1
    kubernetes: {min: "1.33", max: "1.36"}
    sha256: 795a3a972224da6a7f9d32c3e946445f062b60fb46028476715affeb688236e3
  - version: 3.4.7
    kubernetes: {min: "1.32", max: "1.35"}
    sha256: 11016889371e4b1e3754b7ba2494b36ab1111338bd2362d499abe3ff2f63c906
  - version: 3.2.12
    kubernetes: {min: "1.31", max: "1.34"}
    sha256: 1097a8e8cdc1ed00831ec35338584ecaa2f79d29868fc0c2c5be61cce96253b8
  - version: 3.0.23
    kubernetes: {min: "1.29", max: "1.32"}
    sha256: aa2443cddd637f8da20a123c53176a96b923fcfacd6d215212e582e221a0d5f7
addon:
  namespace: argocd
  needs: [dns]
  manifests:
    - https://raw.githubusercontent.com/argoproj/argo-cd/v${version}/manifests/install.yaml
