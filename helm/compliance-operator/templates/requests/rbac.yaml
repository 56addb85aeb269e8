{{- if include "compliance-operator.takesRequests" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "compliance-operator.fullname" . }}-requester
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [compliance.openfuyao.cn]
    resources: [complianceexceptionrequests]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "compliance-operator.fullname" . }}-approver
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [compliance.openfuyao.cn]
    resources: [complianceexceptionrequests]
    verbs: [get, list, watch]
  - apiGroups: [compliance.openfuyao.cn]
    resources: [complianceexceptionrequests/status]
    verbs: [update]
  - apiGroups: [compliance.openfuyao.cn]
    resources: [complianceexceptions]
    verbs: [get, list, watch, create]
{{- end }}
