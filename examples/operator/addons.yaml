inputs:
  signature: {} # given with --input, or by tests/conftest.py; never in an image

addons:
  - name: credentials
    namespace: greeter
    manifests:
      - secret.yaml: |
          apiVersion: v1
          kind: Secret
          metadata: {name: greeter}
          stringData: {signature: "${input.signature}"}

  - name: greeter
    namespace: greeter
    helm: {chart: chart}

  - name: samples
    start: manual
    manifests: [samples/]

images:
  local: ["example.test/greeter:*"]
  replace: {controller: "example.test/greeter:dev"}
