{{- include "compliance-operator.addDefaults" . }}
{{- $name := include "compliance-operator.fullname" . }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-namespace-reports")
      "rules" (include "compliance-operator.manager.teamRules" .)) }}
{{- if .Values.namespaceReports.enabled }}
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

{{/* With the reports turned off, it still has to take away those that it made. */}}
{{- define "compliance-operator.manager.teamRules" }}
{{- $writes := .Values.namespaceReports.enabled }}
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancenamespacereports]
  verbs: [list, delete{{ if $writes }}, create, update, patch{{ end }}]
- apiGroups: [compliance.openfuyao.cn]
  resources: [complianceheartbeats]
  verbs: [get, list, delete{{ if $writes }}, create, update{{ end }}]
{{- if $writes }}
# To tell a namespace from an earlier one of its name.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}
{{- end }}
