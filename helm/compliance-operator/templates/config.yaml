{{- $current := include "compliance-operator.configName" . }}
{{- $lastUsed := "compliance.openfuyao.cn/last-used-by-revision" }}
{{- $versions := list (dict "name" $current "revision" (toString .Release.Revision) "text" (printf "%s\n" (include "compliance-operator.config" .))) }}

{{- /*
`kubectl rollout undo` brings back pods that name an earlier ConfigMap, so the release keeps as many of those as the
Deployment keeps ReplicaSets. helm.sh/resource-policy would keep them all for ever, even after an uninstall.
*/}}
{{- $earlier := dict }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}
{{- $annotations := .metadata.annotations | default dict }}
{{- $ours := eq (get $annotations "meta.helm.sh/release-name") $.Release.Name }}
{{- if and $ours (hasKey $annotations $lastUsed) (ne .metadata.name $current) }}
{{- $revision := get $annotations $lastUsed }}
{{- $_ := set $earlier (printf "%09d %s" (atoi $revision) .metadata.name) (dict "name" .metadata.name "revision" $revision "text" (get .data "config.yaml")) }}
{{- end }}
{{- end }}
{{- range $age, $key := keys $earlier | sortAlpha | reverse }}
{{- if lt $age (include "compliance-operator.revisionHistoryLimit" $ | atoi) }}
{{- $versions = append $versions (get $earlier $key) }}
{{- end }}
{{- end }}

{{- range $versions }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "compliance-operator.labels" $ | nindent 4 }}
    app.kubernetes.io/component: config
  annotations:
    {{ $lastUsed }}: {{ .revision | quote }}
immutable: true
data:
  config.yaml: |
    {{- trimSuffix "\n" .text | nindent 4 }}
{{- end }}
