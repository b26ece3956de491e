summary: Deploys from git, Helm and OCI repositories
upstream: https://github.com/fluxcd/flux2
notes: |
  All of Flux's controllers, in the namespace flux-system, tied to no repository. Give it
  yours as a GitRepository and a Kustomization in an addon of your own.
versions:
  - version: 2.9.4
    kubernetes: {min: "1.33"}
  - version: 2.7.5
    kubernetes: {min: "1.32"}
  - version: 2.6.4
    kubernetes: {min: "1.31"}
  - version: 2.5.1
    kubernetes: {min: "1.30"}
addon:
  needs: [dns]
  manifests:
    - https://github.com/fluxcd/flux2/releases/download/v${version}/install.yaml
  patches:
    - target: {kind: Deployment, namespace: flux-system}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: manager
                  readinessProbe: {periodSeconds: 1, failureThreshold: 30}
