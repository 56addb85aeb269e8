{{- include "compliance-operator.addDefaults" . }}
{{- if .Values.namespaceReports.enabled }}
{{- $name := include "compliance-operator.fullname" . }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-namespace-reports")
      "rules" (include "compliance-operator.manager.teamRules" .)) }}
---
# Not for `edit` or `view`: findings tell of role bindings, which those roles may not read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-team
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [compliance.openfuyao.cn]
    resources: [compliancenamespacereports]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-heartbeat
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [compliance.openfuyao.cn]
    resources: [complianceheartbeats]
    verbs: [get, list, watch]
{{- /* On GKE that group holds every Google account, and its benchmark forbids binding it. */}}
{{- $everyone := .Capabilities.APIVersions.Has "networking.gke.io/v1" | or (.Capabilities.APIVersions.Has "auto.gke.io/v1") | ternary list (list "system:authenticated") }}
{{- with .Values.namespaceReports.heartbeatReaders | default $everyone }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-heartbeat
  labels: {{- include "compliance-operator.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-heartbeat
subjects:
  {{- range . }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "compliance-operator.manager.teamRules" }}
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancenamespacereports]
  verbs: [list, create, update, patch, delete]
- apiGroups: [compliance.openfuyao.cn]
  resources: [complianceheartbeats]
  verbs: [get, list, create, update, delete]
{{- end }}
