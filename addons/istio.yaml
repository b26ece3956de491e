summary: Service mesh with sidecars
upstream: https://github.com/istio/istio
notes: |
  Needs helm to build, and brings istio-base. Label a namespace istio-injection=enabled to
  give its pods sidecars. For an ingress, add gateway-api and metallb, and create a Gateway
  of the class istio. The proxy's image, which serves both, is preloaded.
brings: istio-base
since: 1.22.0
images: ["docker.io/istio/proxyv2:${version}"]
versions:
  - version: 1.30.3
    kubernetes: {min: "1.32"}
  - version: 1.29.6
    kubernetes: {min: "1.30"}
  - version: 1.28.10
    kubernetes: {min: "1.30"}
addon:
  needs: []
  namespace: istio-system
  helm:
    repo: https://istio-release.storage.googleapis.com/charts
    chart: istiod
    version: ${version}
    values:
      # The chart's default hub differs between versions; every release is published to this one.
      global: {hub: docker.io/istio}
      pilot:
        autoscaleEnabled: false
        resources: {requests: {cpu: 100m, memory: 256Mi}}
  wait:
    # istiod sets this once its webhook has refused a faulty object sent through the API server.
    - resource: validatingwebhookconfiguration/istio-validator-istio-system
      jsonpath: "{.webhooks[0].failurePolicy}=Fail"
    - resource: mutatingwebhookconfiguration/istio-sidecar-injector
      jsonpath: "{.webhooks[0].clientConfig.caBundle}"
