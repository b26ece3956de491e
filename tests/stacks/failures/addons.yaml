vars: {app: ""}
addons:
  - name: fine
    manifests:
      - fine.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: fine}
  - name: migration
    needs: [fine]
    manifests:
      - job.yaml: |
          apiVersion: batch/v1
          kind: Job
          metadata: {name: migrate}
          spec:
            backoffLimit: 0
            ttlSecondsAfterFinished: 0
            template:
              spec:
                restartPolicy: Never
                containers:
                  - {name: app, image: "${vars.app}", command: [sh, -c, "echo no such table; exit 3"]}
  - name: after-migration
    script: kubectl create configmap never
