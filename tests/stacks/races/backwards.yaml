apiVersion: example.com/v1
kind: Widget
metadata: {name: early, namespace: late}
spec: {text: "é \U0001F600 \u0085 $HOME $${cluster.name} ${cluster.name}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {generateName: once-, namespace: late, labels: {made: once}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: ${vars.padding}
          properties:
            spec: {type: object, properties: {text: {type: string}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: late}
