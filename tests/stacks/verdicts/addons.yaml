# Addons whose status says that they are ready before they are.
vars: {app: "", tools: ""}
addons:
  - name: chart
    namespace: chart
    needs: []
    helm: {chart: ./chart, values: {image: "${vars.app}"}}
  - name: patient
    needs: []
    manifests: [patient.yaml]
  - name: metrics
    namespace: metrics
    needs: []
    manifests: [metrics.yaml]
  - name: late-secret
    needs: []
    # The kubelet's own next sync is at least a minute away.
    timeout: 50s
    manifests: [late-secret.yaml]
  - name: filler
    needs: []
    script: |
      until kubectl get pod late-secret -o 'jsonpath={.status.phase}' | grep Running; do sleep 0.5; done
      sleep 2
      kubectl patch secret late -p '{"stringData": {"word": "filled"}}'
