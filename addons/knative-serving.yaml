summary: Serverless workloads, with Kourier on ports 80 and 443
upstream: https://github.com/knative/serving
notes: |
  A Service is at http://NAME.NAMESPACE.localhost. Kourier's gateway runs on the control-plane
  node, so map ports 80 and 443 there. Tags of the common registries are not resolved to
  digests, so that a preloaded image needs no network.
provides: ports 80 and 443 of the nodes
ports: [80, 443]
since: 1.17.0
versions:
  - version: 1.23.0
    kubernetes: {min: "1.34"}
    parts: {kourier: 1.23.0}
  - version: 1.21.3
    kubernetes: {min: "1.33"}
    parts: {kourier: 1.21.1}
  - version: 1.20.3
    kubernetes: {min: "1.32"}
    parts: {kourier: 1.20.1}
  - version: 1.18.2
    kubernetes: {min: "1.31"}
    parts: {kourier: 1.18.0}
  - version: 1.17.2
    kubernetes: {min: "1.30"}
    parts: {kourier: 1.17.0}
addon:
  needs: [dns]
  manifests:
    - https://github.com/knative/serving/releases/download/knative-v${version}/serving-core.yaml
    - https://github.com/knative-extensions/net-kourier/releases/download/knative-v${version.kourier}/kourier.yaml
  patches:
    - target: {kind: ConfigMap, name: config-network}
      patch:
        data: {ingress-class: kourier.ingress.networking.knative.dev}
    - target: {kind: ConfigMap, name: config-domain}
      patch:
        data: {localhost: ""}
    - target: {kind: ConfigMap, name: config-deployment}
      patch:
        data:
          registries-skipping-tag-resolving: kind.local,ko.local,dev.local,index.docker.io,ghcr.io,quay.io,gcr.io,registry.k8s.io
    - target: {kind: Deployment, name: activator|autoscaler|controller|net-kourier-controller|3scale-kourier-gateway}
      patch:
        - {op: add, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 0}
        - {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 1}
        - {op: add, path: /spec/template/spec/containers/0/readinessProbe/failureThreshold, value: 15}
    - target: {kind: Deployment, name: 3scale-kourier-gateway}
      patch:
        spec:
          # A second pod cannot start while the first holds the ports.
          strategy:
            rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
          template:
            spec:
              nodeSelector: {node-role.kubernetes.io/control-plane: ""}
              tolerations:
                - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
              containers:
                - name: kourier-gateway
                  ports:
                    - {containerPort: 8080, protocol: TCP, hostPort: 80}
                    - {containerPort: 8443, protocol: TCP, hostPort: 443}
    - target: {kind: HorizontalPodAutoscaler, name: 3scale-kourier-gateway}
      patch:
        spec: {maxReplicas: 1}
