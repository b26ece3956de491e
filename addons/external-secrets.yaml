summary: Copies secrets from outside stores into the cluster
upstream: https://github.com/external-secrets/external-secrets
notes: |
  Needs helm to build. Each cluster makes its own certificate. A store's credentials belong
  in a Secret that is made from inputs.
versions:
  - version: 2.9.0
    kubernetes: {min: "1.19"}
addon:
  needs: []
  namespace: external-secrets
  helm:
    repo: https://charts.external-secrets.io
    chart: external-secrets
    version: ${version}
    values:
      webhook:
        readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 15}
      certController:
        readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 15}
