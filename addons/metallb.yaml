summary: Addresses for Services of type LoadBalancer
upstream: https://github.com/metallb/metallb
notes: |
  The pool is a free range of the nodes' network, found at boot.
versions:
  - version: 0.16.1
    kubernetes: {min: "1.25"}
    sha256: bf25feebb7582ca7df845efd52ffbc2960d6cbf4cfc972f47fded9f788b67f0b
addon:
  needs: []
  manifests:
    - https://raw.githubusercontent.com/metallb/metallb/v${version}/config/manifests/metallb-native.yaml
