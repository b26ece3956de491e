summary: Ingress controller on ports 80 and 443 (retired by its makers)
upstream: https://github.com/kubernetes/ingress-nginx
notes: |
  The controller runs on the control-plane node, with no ingress-ready label needed, so
  map ports 80 and 443 there. The ingress class is nginx.
provides: ports 80 and 443 of the nodes
ports: [80, 443]
versions:
  - version: 1.15.1
    kubernetes: {min: "1.31", max: "1.35"}
    sha256: 2a3ae008c8786431115502644e77ab398fdebfb721a5d1195ed3089cde3299df
  - version: 1.14.5
    kubernetes: {min: "1.30", max: "1.34"}
    sha256: 87bb5e7b3a07ca7a9a1b54e126a4d87fe7b33d3a4b110a5304ff2ebbb1495f89
  - version: 1.13.9
    kubernetes: {min: "1.29", max: "1.33"}
    sha256: 1ba7d5afb076d75504b9ddf75549b748ecb54220651dd5eee3a179004cef6924
addon:
  needs: []
  manifests:
    - https://raw.githubusercontent.com/kubernetes/ingress-nginx/controller-v${version}/deploy/static/provider/kind/deploy.yaml
  patches:
    - target: {kind: Deployment, name: ingress-nginx-controller}
      patch:
        spec:
          template:
            spec:
              nodeSelector:
                node-role.kubernetes.io/control-plane: ""
                ingress-ready: null
              containers:
                - name: controller
                  readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 30}
