summary: Pod network with network policies
upstream: https://github.com/projectcalico/calico
notes: |
  Needs disableDefaultCNI in the kind config. The pool is the pod subnet, which must be IPv4.
provides: the pod network
versions:
  - version: 3.32.1
    kubernetes: {min: "1.34", max: "1.36"}
    sha256: a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744
  - version: 3.31.7
    kubernetes: {min: "1.32", max: "1.35"}
    sha256: d6d8a489a4ed8e5b8efd8b339047b496ca657b55ee2e3618e791507b0a853e8d
  - version: 3.30.7
    kubernetes: {min: "1.31", max: "1.35"}
    sha256: ed105288f27c7ba4cae143bcaa3f6425f02d84fa94a4786cc8e3d371412c1a36
  - version: 3.29.7
    kubernetes: {min: "1.29", max: "1.32"}
    sha256: b200cb3c2c7341717abe98e4acc80a13117bcd2c9c46ad46e8c209c5753f0b2f
addon:
  phase: network
  needs: []
  manifests:
    - https://raw.githubusercontent.com/projectcalico/calico/v${version}/manifests/calico.yaml
  patches:
    - target: {kind: DaemonSet, name: calico-node}
      patch:
        spec:
          template:
            spec:
              containers:
                - name: calico-node
                  env:
                    - {name: CALICO_IPV4POOL_CIDR, value: "${cluster.podSubnet}"}
