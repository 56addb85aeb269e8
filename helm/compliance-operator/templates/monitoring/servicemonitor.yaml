{{- if .Values.serviceMonitor.enabled }}
{{- $selectors := dict (include "compliance-operator.fullname" .) (include "compliance-operator.selectorLabels" .) }}
{{- if .Values.certificates.enabled }}
{{- $_ := set $selectors (include "compliance-operator.certificates.name" .) (include "compliance-operator.certificates.selectorLabels" .) }}
{{- end }}
{{- range $name, $selector := $selectors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) ($.Values.serviceMonitor.labels | default dict) (include "compliance-operator.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ $.Values.serviceMonitor.interval }}
{{- end }}
{{- end }}
