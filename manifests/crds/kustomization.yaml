# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- compliance.openfuyao.cn_compliancebenchmarks.yaml
- compliance.openfuyao.cn_compliancechains.yaml
- compliance.openfuyao.cn_complianceexceptionrequests.yaml
- compliance.openfuyao.cn_complianceexceptions.yaml
- compliance.openfuyao.cn_complianceheartbeats.yaml
- compliance.openfuyao.cn_compliancenamespacereports.yaml
- compliance.openfuyao.cn_compliancerulesets.yaml
- compliance.openfuyao.cn_compliancescannoderesults.yaml
- compliance.openfuyao.cn_compliancescanresults.yaml
- compliance.openfuyao.cn_compliancescans.yaml
- kube-do.cn_kdccertificates.yaml
