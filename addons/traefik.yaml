summary: Ingress controller on ports 80 and 443
upstream: https://github.com/traefik/traefik-helm-chart
notes: |
  Needs helm to build. The version is the chart's. Traefik runs on the control-plane node, so
  map ports 80 and 443 there. Its ingress class, traefik, is the default one.
provides: ports 80 and 443 of the nodes
ports: [80, 443]
since: 34.0.0
versions:
  - version: 41.3.0
    kubernetes: {min: "1.25"}
  - version: 40.2.0
    kubernetes: {min: "1.25"}
addon:
  needs: []
  namespace: traefik
  helm:
    repo: https://traefik.github.io/charts
    chart: traefik
    version: ${version}
    values:
      ports:
        web: {hostPort: 80}
        websecure: {hostPort: 443}
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      # A new pod cannot start while the old one holds the ports.
      updateStrategy:
        rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
      # An Ingress gets an address even where the Service gets none.
      providers:
        kubernetesIngress:
          publishedService: {enabled: false}
          ingressEndpoint: {hostname: localhost}
      # By default a route can lag two seconds behind the pods that have just turned ready.
      additionalArguments: [--providers.providersThrottleDuration=10ms]
      readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 10}
