summary: Ingress controller on ports 80 and 443, built on Envoy
upstream: https://github.com/projectcontour/contour
notes: |
  Envoy runs on every node, the control plane too, so ports 80 and 443 can be mapped on any.
provides: ports 80 and 443 of the nodes
ports: [80, 443]
versions:
  - version: 1.33.6
    kubernetes: {min: "1.32", max: "1.34"}
    sha256: 1d2e45c4bb31bea93085231d9b50e2c95ad92432253872b683e672eb7cecbbd8
  - version: 1.32.5
    kubernetes: {min: "1.31", max: "1.33"}
    sha256: 5b101d7afd7ea108b6253a1535d25916d8ad59c8647172cd1ca2a450b8de7856
  - version: 1.31.6
    kubernetes: {min: "1.30", max: "1.32"}
    sha256: 026c2e76fe9fd44b558e67b3da9153169005bb7ed862734ea0dd5a8f0dadc43a
addon:
  needs: []
  manifests:
    - https://raw.githubusercontent.com/projectcontour/contour/v${version}/examples/render/contour.yaml
  patches:
    - target: {kind: DaemonSet, name: envoy}
      patch:
        spec:
          template:
            spec:
              tolerations:
                - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
