summary: Simple pod network over VXLAN
upstream: https://github.com/flannel-io/flannel
notes: |
  Needs disableDefaultCNI in the kind config, an IPv4 cluster, and the br_netfilter module
  loaded on the host. Pods are attached by the ptp plugin, as kind's nodes lack bridge.
provides: the pod network
versions:
  - version: 0.28.9
    kubernetes: {min: "1.17"}
    sha256: e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0
addon:
  phase: network
  needs: []
  manifests:
    - https://raw.githubusercontent.com/flannel-io/flannel/v${version}/Documentation/kube-flannel.yml
  patches:
    - target: {kind: ConfigMap, name: kube-flannel-cfg}
      patch:
        data:
          net-conf.json: |
            {"Network": "${cluster.podSubnet}", "Backend": {"Type": "vxlan"}}
          cni-conf.json: |
            {
              "name": "flannel",
              "cniVersion": "0.3.1",
              "plugins": [
                {
                  "type": "flannel",
                  "delegate": {"type": "ptp"},
                  "ipam": {"routes": [{"dst": "0.0.0.0/0"}]}
                },
                {"type": "portmap", "capabilities": {"portMappings": true}}
              ]
            }
