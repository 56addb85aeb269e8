# docs/values.md describes every value.

# Shows in every report, and is this cluster's folder in the archive.
clusterName: ""

replicaCount: 1
nameOverride: ""
fullnameOverride: ""

image:
  # Required. No image is published: build the Containerfile and push it to your registry.
  repository: ""
  tag: latest
  # Such as sha256:... Takes the place of the tag.
  digest: ""
  pullPolicy: Always
imagePullSecrets: []

controller:
  leaderElect: true
  maxConcurrentReconciles: 1
  # One active scan in the `cluster`, or one for each `scanner`, or for each `benchmark`.
  singletonScope: cluster
  logging:
    # Lines for people to read. false gives JSON.
    devMode: true
    level: info

# Rendered into the operator's immutable ConfigMap, so a change here is a rollout.
scanJob:
  images:
    # Empty means the operator's own image.
    builtin: ""
    kubeBench: docker.io/aquasec/kube-bench:v0.15.6
    openSCAP: cr.openfuyao.cn/openfuyao/openscap:1.4.4
  imagePullSecrets: []
  serviceAccountName: compliance-scan-job
  clusterServiceAccountName: compliance-scan-cluster
  # Empty means the chart's own PriorityClass if that is created, and otherwise none.
  priorityClassName: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: 500m, memory: 512Mi}
  # The most that a scan may ask for.
  maxResources: {cpu: "4", memory: 4Gi, ephemeral-storage: 4Gi}
  startGracePeriod: 2m
  # Beside the default one. ["*"] lets a scan choose any, even one that evicts workloads.
  allowedPriorityClasses: []
  # Such as 1h. A scan whose schedule fires more often is refused.
  minScheduleInterval: ""
  # For the pods that read a node's files.
  seLinuxOptions: {type: spc_t}

# Every finding has an owner.
owners:
  # The label of a namespace that names the owner of what is in it.
  label: owner
  # Answers for nodes, for cluster-scoped objects, and for namespaces without that label.
  cluster: cluster-admins

# Each namespace gets its own findings, which whoever has the `admin` role there may read.
namespaceReports:
  enabled: true
  # The groups that may read when each scan last ran. Empty means system:authenticated, and on GKE nobody.
  heartbeatReaders: []

exceptions:
  # How far ahead one may expire. 0 is no cap.
  maxDays: 0

# How many days a finding of each severity may stay open before it is overdue.
remediationDays:
  high: 30
  medium: 90
  low: 180

# Each sealed run is copied there, and never changed or deleted.
archive:
  # s3://BUCKET/PREFIX, gs://..., az://CONTAINER/PREFIX, or file:///archive with the volume below.
  url: ""
  # A Secret with a key for each setting, such as AWS_ACCESS_KEY_ID. Leave it empty for workload identity.
  credentialsSecret: ""
  # For S3's look-alikes.
  endpoint: ""
  region: ""
  # A volume source, such as {persistentVolumeClaim: {claimName: evidence}}. It is mounted at /archive.
  volume: {}
  # How many runs of a scan may wait for the archive beyond its history. At that many, the next run waits.
  backlog: 50

# A notice to Slack, Teams or any other service on a regression, an Error and an expiring exception.
webhook:
  # A Secret whose key `url` holds the URL.
  urlSecret: ""

# How the manager reaches the archive and the webhook.
egress:
  # Such as http://proxy.example.com:3128. With a password, put it under the key `url` of proxySecret.
  proxy: ""
  proxySecret: ""
  # Names, domains and CIDRs to reach directly. The API server and the cluster's Services always are.
  noProxy: []
  # A ConfigMap with PEM certificates to trust beside the public ones.
  caConfigMap: ""
  caKey: ca.crt

serviceAccount:
  # Of the manager's, for workload identity.
  annotations: {}

openShift:
  # null: if the cluster has SecurityContextConstraints.
  enabled: null

priorityClass:
  create: true
  name: compliance-scan-low-priority
  value: -1

podSecurity:
  # Scan pods mount host paths, which only the privileged level admits. A level already set is never changed.
  labelNamespace: true

crds:
  # A hook brings them up to date. false if you apply them yourself.
  apply: true

signing:
  # false if you bring your own key, or want none.
  generateKey: true

knowledge:
  # A volume source, such as {configMap: {name: my-rules}}, holding kube-bench cfg folders or XCCDF files.
  volume: {}

policyReports:
  enabled: false

# The KdcCertificate controller, which can read and write every Secret. Read docs/certificates.md first.
certificates:
  enabled: false
  replicaCount: 1
  # This cluster's name in clusterRefs.
  clusterName: local
  resyncInterval: 30m
  # Where to look up the expiry of a Secret that cannot be read.
  x509Exporter:
    prometheusURL: ""
    metric: x509_cert_not_after
    namespaceLabel: secret_namespace
    secretLabel: secret_name
    clusterLabel: cluster
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: 1000m, memory: 256Mi}

auditorRole:
  create: true

networkPolicy:
  # Nothing reaches or leaves a pod that scans a node.
  isolateNodeScans: true
  # Also limits the cluster-wide scan pod, to apiServer below.
  enabled: false
  # Where the cluster-wide scan pod may go. Policies see the API server's own address and port, not its Service's.
  apiServer:
    cidrs: []
    ports: [443, 6443]

pdb:
  enabled: true
  maxUnavailable: 1
  # Takes the place of maxUnavailable. With one replica, 1 blocks every drain.
  minAvailable: null

metrics:
  enabled: false
serviceMonitor:
  enabled: false
  interval: 60s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # A day more than a weekly schedule needs.
  staleAfterHours: 192
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# `report` runs in the manager's container, and shares these.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {cpu: 1000m, memory: 1024Mi}
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
