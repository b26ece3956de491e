summary: Addresses for Services of type LoadBalancer
upstream: https://github.com/metallb/metallb
notes: |
  The pool, named kind, has a free range of the nodes' network for each IP family of the
  cluster. A Linux host reaches these addresses; with Docker Desktop only other containers do.
since: 0.13.0
versions:
  - version: 0.16.1
    kubernetes: {min: "1.19"}
    sha256: bf25feebb7582ca7df845efd52ffbc2960d6cbf4cfc972f47fded9f788b67f0b
  - version: 0.15.3
    kubernetes: {min: "1.19"}
    sha256: 84b4e102f2b65f5d69085f5816c29362b74641873d8ac3de996e5f86a8219176
addon:
  needs: []
  manifests:
    - https://raw.githubusercontent.com/metallb/metallb/v${version}/config/manifests/metallb-native.yaml
    - pool.yaml: |
        apiVersion: metallb.io/v1beta1
        kind: IPAddressPool
        metadata: {name: kind, namespace: metallb-system}
        spec:
          addresses: ["${cluster.loadBalancerRanges}"]
        ---
        apiVersion: metallb.io/v1beta1
        kind: L2Advertisement
        metadata: {name: kind, namespace: metallb-system}
  patches:
    - target: {kind: Deployment, name: controller}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: controller
                  readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 30}
    - target: {kind: DaemonSet, name: speaker}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: speaker
                  readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 30}
    # kubeadm excludes control-plane nodes from load balancers, and an ingress may run only there.
    - since: 0.14.4
      target: {kind: DaemonSet, name: speaker}
      patch:
        - {op: add, path: /spec/template/spec/containers/0/args/-, value: --ignore-exclude-lb}
