apiVersion: v1
kind: ConfigMap
metadata:
  name: page
data:
  index.html: |
    Hello from the cluster ${cluster.name}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: ${vars.image}
          command: [httpd, -f, -p, "8080", -h, /page]
          volumeMounts:
            - {name: page, mountPath: /page}
      volumes:
        - name: page
          configMap: {name: page}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
