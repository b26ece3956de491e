apiVersion: example.test/v1
kind: Greeting
metadata:
  name: world
spec:
  to: world
