summary: Scales workloads on events and external metrics
upstream: https://github.com/kedacore/keda
notes: |
  Each cluster makes its own certificates, after which the operator restarts once by design.
  The cpu and memory scalers also need metrics-server.
since: 2.10.0
versions:
  - version: 2.20.2
    kubernetes: {min: "1.33", max: "1.35"}
  - version: 2.19.0
    kubernetes: {min: "1.32", max: "1.34"}
  - version: 2.18.3
    kubernetes: {min: "1.31", max: "1.33"}
  - version: 2.17.3
    kubernetes: {min: "1.30", max: "1.32"}
addon:
  needs: [dns]
  manifests:
    - https://github.com/kedacore/keda/releases/download/v${version}/keda-${version}.yaml
  patches:
    # After its restart, the one operator would wait for its own lease to run out.
    - target: {kind: Deployment, name: keda-operator}
      patch:
        - {op: add, path: /spec/template/spec/containers/0/args/-, value: --leader-elect=false}
    - target: {kind: Deployment, name: keda-(operator|metrics-apiserver|admission)}
      patch:
        - {op: add, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 0}
        - {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 1}
        - {op: add, path: /spec/template/spec/containers/0/readinessProbe/failureThreshold, value: 30}
    # Naming the keys holds these pods back until the Secret is filled, where they would crash.
    - target: {kind: Deployment, name: keda-(metrics-apiserver|admission)}
      patch:
        spec:
          template:
            spec:
              volumes:
                - name: certificates
                  secret:
                    items:
                      - {key: ca.crt, path: ca.crt}
                      - {key: tls.crt, path: tls.crt}
                      - {key: tls.key, path: tls.key}
  wait:
    - resource: validatingwebhookconfiguration/keda-admission
      jsonpath: "{.webhooks[0].clientConfig.caBundle}"
