# The operator creates the CRD of the first object, and a moment later marks that object Ready.
apiVersion: operator.example.com/v1
kind: Gadget
metadata: {name: first}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: operator}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: operator
          image: ${vars.tools}
          command: [sh, -c]
          args:
            - |
              cd /var/run/secrets/kubernetes.io/serviceaccount
              patch() {
                until curl -fsS -m 2 -o /dev/null --cacert ca.crt -H "Authorization: Bearer $(cat token)" \
                  -X PATCH -H "Content-Type: application/$1" --data-binary "$3" \
                  "https://$KUBERNETES_SERVICE_HOST/apis/$2?fieldManager=operator"; do sleep 0.3; done
              }
              patch apply-patch+yaml apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.operator.example.com '
                apiVersion: apiextensions.k8s.io/v1
                kind: CustomResourceDefinition
                metadata: {name: gadgets.operator.example.com}
                spec:
                  group: operator.example.com
                  scope: Namespaced
                  names: {kind: Gadget, plural: gadgets}
                  versions:
                    - name: v1
                      served: true
                      storage: true
                      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
                      additionalPrinterColumns:
                        - {name: Ready, type: string, jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"}'
              gadget=operator.example.com/v1/namespaces/operator/gadgets/first
              patch merge-patch+json $gadget '{}'
              sleep 2
              patch merge-patch+json $gadget '{"status":{"conditions":[{"type":"Ready","status":"True"}]}}'
              exec sleep 9999
