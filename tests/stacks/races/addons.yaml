# Every race that applying manifests to a new cluster can lose.
vars: {app: "", tools: ""}
addons:
  - name: no-backend
    manifests: [apiservice.yaml]
    wait: false
  - name: bare-pod
    namespace: fresh
    needs: []
    manifests:
      - pod.yaml: |
          apiVersion: v1
          kind: Pod
          metadata: {name: bare}
          spec:
            terminationGracePeriodSeconds: 0
            containers: [{name: app, image: "${vars.app}", command: [sleep, "9999"]}]
  - name: backwards
    needs: []
    manifests: [backwards.yaml]
  - name: operator
    namespace: operator
    needs: []
    manifests: [operator.yaml]
  - name: webhook
    namespace: webhook
    needs: []
    manifests:
      - webhook.yaml
      - own.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: same-addon, labels: {stamp: wanted}}
  - name: stamped
    needs: [webhook, no-backend]
    manifests:
      - stamped.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: next-addon, labels: {stamp: wanted}}
