{{- define "compliance-operator.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* At most 44 characters, so that the longest suffix still fits a Job's name. */}}
{{- define "compliance-operator.fullname" -}}
{{- $name := include "compliance-operator.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "compliance-operator.instanceLabels" -}}
app.kubernetes.io/name: {{ include "compliance-operator.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The component keeps hook pods out of the Service, the budget and `kubectl exec deploy/...`. */}}
{{- define "compliance-operator.selectorLabels" -}}
{{ include "compliance-operator.instanceLabels" . }}
app.kubernetes.io/component: controller-manager
{{- end }}

{{- define "compliance-operator.labels" -}}
{{- include "compliance-operator.addDefaults" . -}}
{{ include "compliance-operator.instanceLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "compliance-operator.image" -}}
{{- with .Values.image }}
{{- $repository := required "image.repository is not set. No operator image is published: build the Containerfile, push it, and pass --set image.repository=REGISTRY/compliance-operator --set image.tag=TAG" .repository }}
{{- if regexMatch "[:@][^/]*$" $repository }}
{{- fail "image.repository holds a tag or a digest: put that in image.tag or image.digest" }}
{{- end }}
{{- if .digest }}{{ $repository }}@{{ .digest }}
{{- else }}{{ $repository }}:{{ kindIs "string" .tag | ternary .tag (int64 .tag) }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every pod of the operator's image has. Each of them calls the API server. */}}
{{- define "compliance-operator.podSettings" -}}
automountServiceAccountToken: true
{{- $context := .Values.podSecurityContext | default dict }}
{{- /* OpenShift gives each namespace its own range of IDs, and refuses any other. */}}
{{- if include "compliance-operator.onOpenShift" . }}{{ $context = omit $context "runAsUser" "runAsGroup" "fsGroup" }}{{ end }}
securityContext: {{- toYaml $context | nindent 2 }}
nodeSelector: {{- merge (dict) (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "compliance-operator.containerSettings" -}}
image: {{ include "compliance-operator.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "compliance-operator.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 20
  timeoutSeconds: 10
readinessProbe:
  httpGet: {path: /readyz, port: health}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/* The operator's config.yaml. */}}
{{- define "compliance-operator.config" -}}
{{- include "compliance-operator.addDefaults" . }}
{{- $job := deepCopy .Values.scanJob }}
{{- if and .Values.priorityClass.create (not $job.priorityClassName) }}
{{- $_ := set $job "priorityClassName" .Values.priorityClass.name }}
{{- else if .Values.priorityClass.create }}
{{- $_ := set $job "allowedPriorityClasses" (append $job.allowedPriorityClasses .Values.priorityClass.name | uniq) }}
{{- end }}
{{- /* Kubernetes takes `cpu: 0.5`, but the operator's model wants text or a whole number. */}}
{{- range $quantities := append (values ($job.resources | default dict)) ($job.maxResources | default dict) }}
{{- range $name, $amount := $quantities }}
{{- $_ := set $quantities $name (toJson $amount | trimAll "\"") }}
{{- end }}
{{- end }}
{{- /* Helm drops a key that is set to null, and the operator would then use its default. */}}
{{- $_ := set $job "seLinuxOptions" ($job.seLinuxOptions | default dict) }}
{{- $config := dict "scanJob" $job "owners" .Values.owners "namespaceReports" .Values.namespaceReports.enabled }}
{{- with .Values.clusterName }}{{ $_ := set $config "clusterName" . }}{{ end }}
{{- with .Values.exceptions.maxDays }}{{ $_ := set $config "maxExceptionDays" (int .) }}{{ end }}
{{- with .Values.remediationDays }}
{{- $_ := set $config "remediationDays" (dict "high" (int .high) "medium" (int .medium) "low" (int .low)) }}
{{- end }}
{{- with .Values.archive.url }}
{{- $_ := set $config "archive" (dict "url" . "backlog" (int $.Values.archive.backlog)) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{- define "compliance-operator.configName" -}}
{{ include "compliance-operator.fullname" . }}-config-{{ include "compliance-operator.config" . | sha256sum | trunc 10 }}
{{- end }}

{{- define "compliance-operator.revisionHistoryLimit" -}}10{{- end }}

{{- define "compliance-operator.onOpenShift" -}}
{{- $asked := (.Values.openShift).enabled }}
{{- if kindIs "bool" $asked | ternary $asked (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}true{{ end }}
{{- end }}
