apiVersion: v1
kind: Secret
metadata: {name: late}
---
apiVersion: v1
kind: Pod
metadata: {name: late-secret}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: late, secret: {secretName: late}}]
  containers:
    - name: app
      image: ${vars.app}
      command: [sleep, "9999"]
      volumeMounts: [{name: late, mountPath: /late}]
      readinessProbe: {exec: {command: [test, -s, /late/word]}, periodSeconds: 1, timeoutSeconds: 5}
