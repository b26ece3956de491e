summary: Prometheus, Alertmanager and Grafana, with their operator
upstream: https://github.com/prometheus-community/helm-charts
notes: |
  Needs helm to build. The version is the chart's. Grafana has no password: whoever reaches
  its Service, as by kubectl port-forward, is an admin. Alertmanager drops every alert until
  you give it the Secret alertmanager-kube-prometheus-stack-alertmanager, made from inputs.
provides: the Prometheus operator's CRDs
versions:
  - version: 88.5.3
    kubernetes: {min: "1.25"}
    images: [quay.io/prometheus-operator/prometheus-config-reloader:v0.93.1]
addon:
  needs: []
  namespace: monitoring
  helm:
    repo: https://prometheus-community.github.io/helm-charts
    chart: kube-prometheus-stack
    version: ${version}
    values:
      # On kind these serve their metrics on localhost only, and so would show as down.
      kubeControllerManager: {enabled: false}
      kubeScheduler: {enabled: false}
      kubeEtcd: {enabled: false}
      kubeProxy: {enabled: false}
      prometheusOperator:
        readinessProbe: {periodSeconds: 1, failureThreshold: 30}
      # The chart's defaults put Alertmanager's config and Grafana's password into Secrets.
      alertmanager:
        alertmanagerSpec: {useExistingSecret: true}
      grafana:
        env: {GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"}
        grafana.ini:
          auth: {disable_login_form: true}
          auth.anonymous: {enabled: true, org_role: Admin}
        # With no password, the sidecars cannot ask Grafana to reload.
        sidecar:
          datasources: {initDatasources: true, watchMethod: LIST, skipReload: true}
          dashboards: {skipReload: true}
        readinessProbe: {periodSeconds: 1, failureThreshold: 30}
