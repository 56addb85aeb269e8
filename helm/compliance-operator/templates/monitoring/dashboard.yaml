{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "compliance-operator.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) (.Values.grafanaDashboard.labels | default dict) (include "compliance-operator.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  compliance-operator.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
