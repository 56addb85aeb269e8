{{- if .Values.auditorRole.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "compliance-operator.fullname" . }}-auditor
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [compliance.openfuyao.cn]
    resources:
      - compliancescans
      - compliancescanresults
      - compliancescannoderesults
      - compliancerulesets
      - complianceexceptions
      - complianceexceptionrequests
      - compliancebenchmarks
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [compliance-operator-signing-public-key]
    verbs: [get]
{{- end }}
