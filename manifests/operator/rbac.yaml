# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compliance-operator
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compliance-scan-job
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compliance-scan-cluster
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-auditor
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancescans
  - compliancescanresults
  - compliancescannoderesults
  - compliancerulesets
  - complianceexceptions
  - complianceexceptionrequests
  - compliancebenchmarks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - compliance-operator-signing-public-key
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-manager
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancescans
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancescans/status
  - compliancescans/finalizers
  - compliancescanresults/status
  - complianceexceptions/status
  verbs:
  - update
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancescanresults
  verbs:
  - get
  - list
  - create
  - update
  - patch
  - delete
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancescannoderesults
  verbs:
  - get
  - list
  - create
  - patch
  - delete
  - deletecollection
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancerulesets
  verbs:
  - get
  - create
  - patch
  - delete
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancechains
  verbs:
  - get
  - list
  - create
  - update
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptions
  - compliancebenchmarks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancebenchmarks/status
  verbs:
  - update
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptionrequests
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptionrequests/status
  verbs:
  - update
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptions
  verbs:
  - create
  - update
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicybindings
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  resourceNames:
  - kube-system
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - compliancebenchmarks.compliance.openfuyao.cn
  - compliancechains.compliance.openfuyao.cn
  - complianceexceptionrequests.compliance.openfuyao.cn
  - complianceexceptions.compliance.openfuyao.cn
  - complianceheartbeats.compliance.openfuyao.cn
  - compliancenamespacereports.compliance.openfuyao.cn
  - compliancerulesets.compliance.openfuyao.cn
  - compliancescannoderesults.compliance.openfuyao.cn
  - compliancescanresults.compliance.openfuyao.cn
  - compliancescans.compliance.openfuyao.cn
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-cluster-scan
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  - clusterroles
  - clusterrolebindings
  verbs:
  - get
  - list
- apiGroups:
  - ''
  resources:
  - pods
  - serviceaccounts
  - namespaces
  - services
  - replicationcontrollers
  verbs:
  - get
  - list
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  - daemonsets
  verbs:
  - list
- apiGroups:
  - batch
  resources:
  - jobs
  - cronjobs
  verbs:
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  - ingresses
  verbs:
  - list
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  verbs:
  - list
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - list
- apiGroups:
  - apps.openshift.io
  resources:
  - deploymentconfigs
  verbs:
  - list
- apiGroups:
  - cilium.io
  resources:
  - ciliumnetworkpolicies
  - ciliumclusterwidenetworkpolicies
  verbs:
  - list
- apiGroups:
  - crd.projectcalico.org
  - projectcalico.org
  resources:
  - networkpolicies
  - globalnetworkpolicies
  verbs:
  - list
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
- apiGroups:
  - certificates.k8s.io
  resources:
  - certificatesigningrequests
  verbs:
  - get
  - list
- apiGroups:
  - networking.gke.io
  resources:
  - managedcertificates
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-granted-to-manager
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      compliance.openfuyao.cn/aggregate-to-manager: 'true'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-granted-to-scan
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      compliance.openfuyao.cn/aggregate-to-scan: 'true'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-namespace-reports
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancenamespacereports
  verbs:
  - list
  - delete
  - create
  - update
  - patch
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceheartbeats
  verbs:
  - get
  - list
  - delete
  - create
  - update
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-team
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancenamespacereports
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-heartbeat
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceheartbeats
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-requester
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptionrequests
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compliance-operator-approver
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptionrequests
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptionrequests/status
  verbs:
  - update
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - complianceexceptions
  verbs:
  - get
  - list
  - watch
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-manager
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-manager
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-cluster-scan
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-cluster-scan
subjects:
- kind: ServiceAccount
  name: compliance-scan-cluster
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-granted-to-manager
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-granted-to-manager
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-granted-to-scan
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-granted-to-scan
subjects:
- kind: ServiceAccount
  name: compliance-scan-cluster
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-namespace-reports
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-namespace-reports
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-heartbeat
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-heartbeat
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:authenticated
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compliance-operator-manager
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ''
  resources:
  - pods
  - events
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - limitranges
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - pods/log
  - configmaps
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - compliance-operator
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compliance-operator-events
  namespace: default
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compliance-operator-api-servers
  namespace: default
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  resourceNames:
  - kubernetes
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compliance-operator-mirror-pods
  namespace: kube-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compliance-operator-manager
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compliance-operator-manager
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compliance-operator-events
  namespace: default
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compliance-operator-events
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compliance-operator-api-servers
  namespace: default
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compliance-operator-api-servers
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compliance-operator-mirror-pods
  namespace: kube-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compliance-operator-mirror-pods
subjects:
- kind: ServiceAccount
  name: compliance-operator
  namespace: compliance-operator-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compliance-operator-signing-key
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compliance-operator-signing-key
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - compliance-operator-signing-key
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - compliance-operator-signing-public-key
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - secrets
  - configmaps
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compliance-operator-signing-key
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compliance-operator-signing-key
subjects:
- kind: ServiceAccount
  name: compliance-operator-signing-key
  namespace: compliance-operator-system
