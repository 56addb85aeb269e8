{{- define "compliance-operator.releaseFinalizers.rules" }}
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [{{ include "compliance-operator.fullname" . }}]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{- define "compliance-operator.releaseFinalizers.clusterRules" }}
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancescans]
  verbs: [list, patch]
# Where owner references are enforced, removing them takes the right to delete.
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancescanresults, compliancescannoderesults]
  verbs: [list, patch, delete]
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancenamespacereports, complianceheartbeats]
  verbs: [list, delete]
{{- end }}

{{- include "compliance-operator.hook" (dict "root" . "task" "release-finalizers" "events" "pre-delete"
      "command" (list "/compliance-operator" "release-finalizers" (print "--namespace=" .Release.Namespace)
        (print "--deployment=" (include "compliance-operator.fullname" .)))
      "rules" (include "compliance-operator.releaseFinalizers.rules" .)
      "clusterRules" (include "compliance-operator.releaseFinalizers.clusterRules" .)) }}
