# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: compliance-operator-config-1ba3e379a8
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: config
immutable: true
data:
  config.yaml: |
    namespaceReports: true
    owners:
      cluster: cluster-admins
      label: owner
    remediationDays:
      high: 30
      low: 180
      medium: 90
    scanJob:
      allowedPriorityClasses: []
      clusterServiceAccountName: compliance-scan-cluster
      imagePullSecrets: []
      images:
        builtin: ""
        kubeBench: docker.io/aquasec/kube-bench:v0.15.6
        openSCAP: cr.openfuyao.cn/openfuyao/openscap:1.4.4
      maxResources:
        cpu: "4"
        ephemeral-storage: 4Gi
        memory: 4Gi
      minScheduleInterval: ""
      priorityClassName: compliance-scan-low-priority
      resources:
        limits:
          cpu: 500m
          memory: 512Mi
        requests:
          cpu: 100m
          memory: 128Mi
      seLinuxOptions:
        type: spc_t
      serviceAccountName: compliance-scan-job
      startGracePeriod: 2m
