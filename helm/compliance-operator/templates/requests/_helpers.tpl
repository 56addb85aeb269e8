{{/* Only admission policies can vouch for a request's names, and they came with Kubernetes 1.30. */}}
{{- define "compliance-operator.takesRequests" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{/* A policy and its binding. Takes root, name, resources, and rules and variables (YAML text). */}}
{{- define "compliance-operator.policy" }}
{{- $operator := printf "system:serviceaccount:%s:%s" .root.Release.Namespace (include "compliance-operator.fullname" .root) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels: {{- include "compliance-operator.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [compliance.openfuyao.cn]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ .resources }}]
  variables:
    - name: user
      expression: request.userInfo.username
    - name: isOperator
      expression: variables.user == '{{ $operator }}'
    - name: writesSpec
      expression: oldObject == null || object.spec != oldObject.spec
    {{- with .variables }}
    {{- trim . | nindent 4 }}
    {{- end }}
  validations: {{- trim .rules | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels: {{- include "compliance-operator.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}
