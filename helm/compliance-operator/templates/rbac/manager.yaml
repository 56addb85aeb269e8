{{- define "compliance-operator.manager.clusterRules" }}
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancescans]
  verbs: [get, list, watch, patch]
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancescans/status, compliancescans/finalizers, compliancescanresults/status, complianceexceptions/status]
  verbs: [update]
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancescanresults]
  verbs: [get, list, create, update, patch, delete]
# Where owner references are enforced, changing them takes the right to delete.
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancescannoderesults]
  verbs: [get, list, create, patch, delete, deletecollection]
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancerulesets]
  verbs: [get, create, patch, delete]
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancechains]
  verbs: [get, list, create, update]
- apiGroups: [compliance.openfuyao.cn]
  resources: [complianceexceptions, compliancebenchmarks]
  verbs: [get, list, watch]
- apiGroups: [compliance.openfuyao.cn]
  resources: [compliancebenchmarks/status]
  verbs: [update]
- apiGroups: [compliance.openfuyao.cn]
  resources: [complianceexceptionrequests]
  verbs: [get, list, watch]
- apiGroups: [compliance.openfuyao.cn]
  resources: [complianceexceptionrequests/status]
  verbs: [update]
{{- if include "compliance-operator.takesRequests" . }}
# An admission policy limits this to exceptions that came of a request.
- apiGroups: [compliance.openfuyao.cn]
  resources: [complianceexceptions]
  verbs: [create, update]
{{- end }}
# A run's plan keeps a copy of those that its benchmark names.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# Its UID identifies the cluster in results.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- include "compliance-operator.crdRule" (dict "root" . "group" "compliance.openfuyao.cn" "verbs" "list, watch") }}
{{- if .Values.policyReports.enabled }}
- apiGroups: [openreports.io]
  resources: [clusterreports, reports]
  verbs: [get, list, create, update, delete]
- apiGroups: [wgpolicyk8s.io]
  resources: [clusterpolicyreports, policyreports]
  verbs: [get, list, create, update, delete]
{{- end }}
{{- end }}

{{- define "compliance-operator.manager.namespaceRules" }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete, deletecollection]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [limitranges]
  verbs: [list]
- apiGroups: [""]
  resources: [pods/log, configmaps]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [compliance-operator]
  verbs: [get, update]
{{- end }}

{{- /* Events about cluster-scoped objects belong in `default`. */}}
{{- define "compliance-operator.manager.eventRules" }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- /* The API servers' addresses and the mirror pods show a control plane that has no label. */}}
{{- define "compliance-operator.manager.apiServerRules" }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  resourceNames: [kubernetes]
  verbs: [get]
{{- end }}

{{- define "compliance-operator.manager.mirrorPodRules" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{- $name := include "compliance-operator.fullname" . }}
{{- include "compliance-operator.serviceAccount" (dict "root" . "name" $name "annotations" (.Values.serviceAccount).annotations) }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-manager")
      "rules" (include "compliance-operator.manager.clusterRules" .)) }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-manager")
      "namespace" .Release.Namespace "rules" (include "compliance-operator.manager.namespaceRules" .)) }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-events")
      "namespace" "default" "rules" (include "compliance-operator.manager.eventRules" .)) }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-api-servers")
      "namespace" "default" "rules" (include "compliance-operator.manager.apiServerRules" .)) }}
{{- /* GKE Autopilot refuses every write in kube-system. */}}
{{- if not (.Capabilities.APIVersions.Has "auto.gke.io/v1") }}
{{- include "compliance-operator.grant" (dict "root" . "account" $name "name" (print $name "-mirror-pods")
      "namespace" "kube-system" "rules" (include "compliance-operator.manager.mirrorPodRules" .)) }}
{{- end }}
