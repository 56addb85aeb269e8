# Your own data stream and tailoring file, up to the 1 MiB that a ConfigMap holds. First:
#   kubectl -n compliance-operator-system create configmap own-content \
#     --from-file=data-stream.xml --from-file=tailoring.xml
apiVersion: compliance.openfuyao.cn/v1alpha1
kind: ComplianceScan
metadata:
  name: own-content-scan
spec:
  scanner: openscap
  profile: xccdf_com.example_profile_tailored
  content: {name: own-content, key: data-stream.xml}
  tailoring: {name: own-content, key: tailoring.xml}
