{{- if .Values.pdb.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "compliance-operator.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
spec:
  {{- if kindIs "invalid" .Values.pdb.minAvailable }}
  maxUnavailable: {{ .Values.pdb.maxUnavailable }}
  {{- else }}
  minAvailable: {{ .Values.pdb.minAvailable }}
  {{- end }}
  selector:
    matchLabels: {{- include "compliance-operator.selectorLabels" . | nindent 6 }}
{{- end }}
