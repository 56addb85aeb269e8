{{- /* It can neither change nor delete a key. RBAC cannot limit `create` by name. */}}
{{- define "compliance-operator.signingKey.rules" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [compliance-operator-signing-key]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [compliance-operator-signing-public-key]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [create]
{{- end }}

{{- if .Values.signing.generateKey }}
{{- include "compliance-operator.hook" (dict "root" . "task" "signing-key" "events" "pre-install,pre-upgrade"
      "command" (list "/compliance-operator" "signing-key" (print "--namespace=" .Release.Namespace))
      "rules" (include "compliance-operator.signingKey.rules" .)) }}
{{- end }}
