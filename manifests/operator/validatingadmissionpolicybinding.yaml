# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: requests.compliance.openfuyao.cn
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: requests.compliance.openfuyao.cn
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: approvals.compliance.openfuyao.cn
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: approvals.compliance.openfuyao.cn
  validationActions:
  - Deny
