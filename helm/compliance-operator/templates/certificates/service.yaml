{{- if .Values.certificates.enabled }}
apiVersion: v1
kind: Service
metadata: {{- include "compliance-operator.certificates.metadata" . | nindent 2 }}
spec:
  selector: {{- include "compliance-operator.certificates.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
    {{- if or .Values.metrics.enabled .Values.serviceMonitor.enabled }}
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
    {{- end }}
{{- end }}
