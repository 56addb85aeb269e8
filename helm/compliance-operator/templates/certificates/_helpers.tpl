{{- define "compliance-operator.certificates.name" -}}
{{ include "compliance-operator.fullname" . }}-certificates
{{- end }}

{{- define "compliance-operator.certificates.selectorLabels" -}}
{{ include "compliance-operator.instanceLabels" . }}
app.kubernetes.io/component: certificates
{{- end }}

{{- define "compliance-operator.certificates.metadata" -}}
name: {{ include "compliance-operator.certificates.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "compliance-operator.labels" . | nindent 2 }}
  app.kubernetes.io/component: certificates
{{- end }}

{{/* The data of the webhook's Secret: what the release already has, or else a new certificate from a CA whose key is thrown away. */}}
{{- define "compliance-operator.certificates.servingData" -}}
{{- $name := include "compliance-operator.certificates.name" . }}
{{- $data := dig "data" dict (lookup "v1" "Secret" .Release.Namespace (print $name "-webhook")) }}
{{- if and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key") }}
{{- pick $data "ca.crt" "tls.crt" "tls.key" | toYaml }}
{{- else }}
{{- $ca := genCA (print $name "-ca") 3650 }}
{{- $pair := genSignedCert $name nil (list (printf "%s.%s.svc" $name .Release.Namespace)) 3650 $ca }}
{{- dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) | toYaml }}
{{- end }}
{{- end }}
