# The defaults in values.yaml that an earlier release lacks, or has as null. templates/_defaults.tpl says why.
clusterName: ""
scanJob:
  images: {builtin: ""}
  allowedPriorityClasses: []
  minScheduleInterval: ""
  seLinuxOptions: {type: spc_t}
owners: {label: owner, cluster: cluster-admins}
namespaceReports: {enabled: true, heartbeatReaders: []}
exceptions: {maxDays: 0}
remediationDays: {high: 30, medium: 90, low: 180}
archive: {url: "", credentialsSecret: "", endpoint: "", region: "", volume: {}, backlog: 50}
webhook: {urlSecret: ""}
egress: {proxy: "", proxySecret: "", noProxy: [], caConfigMap: "", caKey: ca.crt}
serviceAccount: {annotations: {}}
openShift: {enabled: null}
crds: {apply: true}
networkPolicy: {isolateNodeScans: true}
