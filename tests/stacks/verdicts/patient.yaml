apiVersion: apps/v1
kind: StatefulSet
metadata: {name: patient}
spec:
  serviceName: patient
  minReadySeconds: 4
  selector: {matchLabels: {app: patient}}
  template:
    metadata: {labels: {app: patient}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: app, image: "${vars.app}", command: [sleep, "9999"]}]
