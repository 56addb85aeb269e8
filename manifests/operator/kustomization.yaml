# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- configmap.yaml
- deployment.yaml
- job.yaml
- networkpolicy.yaml
- poddisruptionbudget.yaml
- priorityclass.yaml
- rbac.yaml
- validatingadmissionpolicy.yaml
- validatingadmissionpolicybinding.yaml
