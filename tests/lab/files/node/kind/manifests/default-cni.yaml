# The lab's pod network, under the object names of kind's own. kind looks for these two lines:
# would you kindly template this file
# would you kindly patch this file
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kindnet
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindnet
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kindnet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kindnet}
subjects:
  - {kind: ServiceAccount, name: kindnet, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kindnet
  namespace: kube-system
  labels: {app: kindnet, k8s-app: kindnet}
spec:
  selector:
    matchLabels: {app: kindnet}
  template:
    metadata:
      labels: {app: kindnet, k8s-app: kindnet}
    spec:
      hostNetwork: true
      serviceAccountName: kindnet
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      containers:
        - name: kindnet-cni
          image: docker.io/kindest/kindnetd:lab
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: POD_SUBNET
              value: "{{ .PodSubnet }}"
          securityContext:
            capabilities:
              add: [NET_ADMIN, NET_RAW]
          volumeMounts:
            - {name: cni, mountPath: /etc/cni/net.d}
      volumes:
        - name: cni
          hostPath: {path: /etc/cni/net.d}
