apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.example.test
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Greeting, plural: greetings}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Text, type: string, jsonPath: .status.text}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [to]
              properties: {to: {type: string}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
