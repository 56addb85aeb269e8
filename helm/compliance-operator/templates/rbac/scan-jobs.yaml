{{- /* What the cluster-wide checks read, ours and kube-bench's. Node Jobs get no rights at all. */}}
{{- define "compliance-operator.clusterScan.rules" }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings, clusterroles, clusterrolebindings]
  verbs: [get, list]
- apiGroups: [""]
  resources: [pods, serviceaccounts, namespaces, services, replicationcontrollers]
  verbs: [get, list]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies, ingresses]
  verbs: [list]
# To find an exclusion that has outlived its waiver.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies]
  verbs: [list]
# Add-ons' workloads and network policies, where those are installed.
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [list]
- apiGroups: [apps.openshift.io]
  resources: [deploymentconfigs]
  verbs: [list]
- apiGroups: [cilium.io]
  resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies]
  verbs: [list]
- apiGroups: [crd.projectcalico.org, projectcalico.org]
  resources: [networkpolicies, globalnetworkpolicies]
  verbs: [list]
# The rest is for kube-bench's benchmarks of managed clusters.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [get, list]
- apiGroups: [networking.gke.io]
  resources: [managedcertificates]
  verbs: [list]
{{- end }}

{{- $node := .Values.scanJob.serviceAccountName }}
{{- $cluster := .Values.scanJob.clusterServiceAccountName }}
{{- $name := include "compliance-operator.fullname" . }}
{{- if ne 3 (list $node $cluster $name | uniq | len) }}
{{- fail "scanJob.serviceAccountName, scanJob.clusterServiceAccountName and the operator's ServiceAccount must all differ" }}
{{- end }}
{{- include "compliance-operator.serviceAccount" (dict "root" . "name" $node) }}
{{- include "compliance-operator.serviceAccount" (dict "root" . "name" $cluster) }}
{{- include "compliance-operator.grant" (dict "root" . "account" $cluster "name" (print $name "-cluster-scan")
      "rules" (include "compliance-operator.clusterScan.rules" .)) }}
{{- /* An admin grants the Job the kinds that policies are about, and the manager only those of their parameters. */}}
{{- range $who, $account := dict "scan" $cluster "manager" $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-granted-to-{{ $who }}
  {{- include "compliance-operator.grantMetadata" (dict "root" $) }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        compliance.openfuyao.cn/aggregate-to-{{ $who }}: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-granted-to-{{ $who }}
  {{- include "compliance-operator.grantMetadata" (dict "root" $) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-granted-to-{{ $who }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
