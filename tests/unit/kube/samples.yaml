# Valid objects that between them use each field that nodeimg has a rule for.
apiVersion: v1
kind: Pod
metadata:
  name: everything
  labels: {example.com/tier: web}
  annotations: {Example.com/Note: any text}
spec:
  restartPolicy: OnFailure
  dnsPolicy: None
  dnsConfig: {nameservers: [10.0.0.1]}
  nodeSelector: {disk: ssd}
  serviceAccountName: web
  securityContext: {seccompProfile: {type: RuntimeDefault}}
  tolerations:
    - {key: a, operator: Equal, value: b, effect: NoSchedule}
    - {operator: Exists}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          podAffinityTerm:
            topologyKey: zone
            labelSelector:
              matchLabels: {a: b}
              matchExpressions: [{key: a, operator: NotIn, values: [c]}]
  containers:
    - name: web
      image: web:1
      imagePullPolicy: Never
      terminationMessagePolicy: File
      ports: [{name: http, containerPort: 80, hostPort: 8080, protocol: TCP}]
      resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1, memory: 1Gi}}
      env:
        - {name: A, value: b}
        - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: D, valueFrom: {configMapKeyRef: {name: a, key: b}}}
        - {name: E, valueFrom: {secretKeyRef: {name: a, key: b}}}
      envFrom: [{configMapRef: {name: a}}, {secretRef: {name: a}}]
      livenessProbe: {httpGet: {port: http, scheme: HTTP, httpHeaders: [{name: A, value: b}]}}
      readinessProbe: {tcpSocket: {port: 80}}
      startupProbe: {grpc: {port: 80}}
      lifecycle: {preStop: {exec: {command: [sleep]}}}
      volumeMounts: [{name: config, mountPath: /config}]
  volumes:
    - {name: config, configMap: {name: a, defaultMode: 0644, items: [{key: a, path: b, mode: 0600}]}}
    - {name: secret, secret: {secretName: a, defaultMode: 0400}}
    - {name: host, hostPath: {path: /a, type: Directory}}
    - {name: claim, persistentVolumeClaim: {claimName: a}}
    - {name: csi, csi: {driver: a.example.com}}
    - {name: nfs, nfs: {server: a, path: /b}}
    - {name: facts, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
    - name: all
      projected:
        sources: [{configMap: {name: a}}, {secret: {name: a}}, {serviceAccountToken: {path: t}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {a: b}}
    spec: {restartPolicy: Always, containers: [{name: web, image: "web:1"}]}
status: {conditions: [{type: Available, status: "True"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 1
  serviceName: db
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      restartPolicy: Always
      containers: [{name: db, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http, nodePort: 30080, protocol: TCP}
    - {name: dns, port: 80, targetPort: 53, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: elsewhere}
spec: {type: ExternalName, externalName: example.com}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data: {a.txt: b}
binaryData: {b.bin: YQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: YQ==}
stringData: {tls.key: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: disk}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: example.com/fast
reclaimPolicy: Retain
volumeBindingMode: Immediate
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
    - http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: web}
spec: {controller: example.com/web}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}], ports: [{port: 80, protocol: TCP}, {port: http}]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "example:Reader"}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: web, namespace: default}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: web}, {kind: Group, name: all}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: hook}
webhooks:
  - name: hook.example.com
    sideEffects: None
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    clientConfig: {service: {name: hook, namespace: default}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    matchConditions: [{name: always, expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: policy}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: policy}
spec: {policyName: policy, validationActions: [Deny]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.extra.example.com}
spec:
  group: extra.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: extra, namespace: default}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: convert, namespace: default}}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, required: [size], properties: {size: {type: integer, minimum: 1}}}
            spec:
              type: object
              required: [size, mode]
              x-kubernetes-validations: [{rule: "true"}]
              properties:
                size: {type: integer, minimum: 0, exclusiveMinimum: true, maximum: 10, multipleOf: 2}
                ratio: {type: number}
                mode: {type: string, enum: [fast, slow], default: fast}
                word: {type: string, pattern: "^a(?i)b\\pL*$", minLength: 2, maxLength: 4}
                note: {type: string, nullable: true}
                since: {type: string, format: date-time}
                blob: {type: string, format: byte}
                range: {type: string, format: cidr}
                address: {type: string, oneOf: [{format: ipv4}, {format: ipv6}]}
                port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                tags: {type: array, minItems: 1, items: {type: string}, x-kubernetes-list-type: set}
                env: {type: object, maxProperties: 1, additionalProperties: {type: string}}
                marker: {type: object}
                source:
                  type: object
                  properties: {git: {type: string}, url: {type: string}}
                  oneOf: [{required: [git]}, {required: [url]}]
                  not: {required: [git, url]}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: {type: object, required: [name], properties: {name: {type: string}}}
                open:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {known: {type: object, properties: {a: {type: string}}}}
                inner:
                  type: object
                  x-kubernetes-embedded-resource: true
                  properties: {data: {type: string}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: widget}
spec:
  size: 2
  ratio: 0.5
  mode: slow
  word: aBé
  note: text
  since: "2025-01-31T12:00:00Z"
  blob: YQ==
  range: 10.0.0.0/8
  address: 10.0.0.1
  port: 80
  tags: [a]
  env: {A: b}
  marker: {}
  source: {git: a}
  parts: [{name: a}]
  open: {anything: [1, {a: b}], known: {a: b}}
  inner: {apiVersion: v1, kind: Thing, metadata: {name: a}, data: b}
status: {size: 1}
