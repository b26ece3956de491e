summary: Policy engine
upstream: https://github.com/kyverno/kyverno
notes: |
  Starts once every node has joined, because the webhooks that it registers for your
  policies could refuse a joining node. Other catalog addons do not wait for it unless you
  give them needs.
versions:
  - version: 1.19.0
    kubernetes: {min: "1.33", max: "1.36"}
  - version: 1.17.2
    kubernetes: {min: "1.32", max: "1.35"}
  - version: 1.16.4
    kubernetes: {min: "1.31", max: "1.34"}
  - version: 1.15.3
    kubernetes: {min: "1.30", max: "1.33"}
addon:
  needs: [nodes]
  manifests:
    - https://github.com/kyverno/kyverno/releases/download/v${version}/install.yaml
