{{- if .Values.priorityClass.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ .Values.priorityClass.name | quote }}
  labels: {{- include "compliance-operator.labels" . | nindent 4 }}
value: {{ int .Values.priorityClass.value }}
preemptionPolicy: Never
description: Compliance scans give way to workloads, and never evict one.
{{- end }}
