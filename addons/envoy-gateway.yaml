summary: Gateway API controller, with the Gateway API CRDs
upstream: https://github.com/envoyproxy/gateway
notes: |
  Create a GatewayClass with controllerName gateway.envoyproxy.io/gatewayclass-controller.
  A Gateway gets a Service of type LoadBalancer: add metallb to give it an address.
  The proxy's image is preloaded; that of the optional rate limiter is not.
provides: the Gateway API CRDs
versions:
  - version: 1.9.0
    kubernetes: {min: "1.33", max: "1.36"}
    images: [docker.io/envoyproxy/envoy:distroless-v1.39.0]
  - version: 1.8.3
    kubernetes: {min: "1.32", max: "1.35"}
    images: [docker.io/envoyproxy/envoy:distroless-v1.38.3]
  - version: 1.6.7
    kubernetes: {min: "1.30", max: "1.33"}
    images: [docker.io/envoyproxy/envoy:distroless-v1.36.6]
addon:
  needs: []
  manifests:
    - https://github.com/envoyproxy/gateway/releases/download/v${version}/install.yaml
