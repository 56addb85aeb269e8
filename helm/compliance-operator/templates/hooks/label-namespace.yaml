{{- /* A Role's rights on namespaces reach only its own. */}}
{{- define "compliance-operator.labelNamespace.rules" }}
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ .Release.Namespace | quote }}]
  verbs: [get, patch]
{{- end }}

{{- /* `default` is everyone's, and is not ours to loosen. */}}
{{- if and .Values.podSecurity.labelNamespace (ne .Release.Namespace "default") }}
{{- include "compliance-operator.hook" (dict "root" . "task" "label-namespace" "events" "pre-install,pre-upgrade"
      "command" (list "python3" "-c" (.Files.Get "files/label_namespace.py") .Release.Namespace)
      "rules" (include "compliance-operator.labelNamespace.rules" .)) }}
{{- end }}
