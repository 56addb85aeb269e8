{{- if or .Values.metrics.enabled .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "compliance-operator.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "compliance-operator.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller-manager
spec:
  selector: {{- include "compliance-operator.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
{{- end }}
