# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compliance-operator-release-finalizers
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
  name: compliance-operator-release-finalizers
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
  - list
  - patch
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancescanresults
  - compliancescannoderesults
  verbs:
  - list
  - patch
  - delete
- apiGroups:
  - compliance.openfuyao.cn
  resources:
  - compliancenamespacereports
  - complianceheartbeats
  verbs:
  - list
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compliance-operator-release-finalizers
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: compliance-operator-release-finalizers
subjects:
- kind: ServiceAccount
  name: compliance-operator-release-finalizers
  namespace: compliance-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compliance-operator-release-finalizers
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
rules:
- apiGroups:
  - apps
  resources:
  - deployments/scale
  resourceNames:
  - compliance-operator
  verbs:
  - patch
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
  name: compliance-operator-release-finalizers
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compliance-operator-release-finalizers
subjects:
- kind: ServiceAccount
  name: compliance-operator-release-finalizers
  namespace: compliance-operator-system
