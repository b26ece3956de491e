summary: Pod network on eBPF, with network policies and Hubble
upstream: https://github.com/cilium/cilium
notes: |
  Needs helm to build, and disableDefaultCNI in the kind config. Each cluster makes its own
  Hubble certificates at boot. To do without kube-proxy, set kubeProxyMode: none in the
  kind config and the value kubeProxyReplacement: true.
provides: the pod network
versions:
  - version: 1.20.0
    kubernetes: {min: "1.33", max: "1.36"}
  - version: 1.18.12
    kubernetes: {min: "1.30", max: "1.33"}
addon:
  phase: network
  needs: []
  namespace: kube-system
  helm:
    repo: https://helm.cilium.io
    chart: cilium
    version: ${version}
    values:
      ipam: {mode: kubernetes}
      operator: {replicas: 1}
      k8sServiceHost: ${cluster.apiServerHost}
      k8sServicePort: ${cluster.apiServerPort}
      # The chart's default puts private keys into the manifests, and so into the image.
      hubble: {tls: {auto: {method: cronJob}}}
