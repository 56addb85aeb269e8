# The DISA STIG on the control plane. Beside a CIS scan it needs controller.singletonScope=scanner.
apiVersion: compliance.openfuyao.cn/v1alpha1
kind: ComplianceScan
metadata:
  name: stig-scan
spec:
  scanner: openscap
  scanType: control-plane
  profile: xccdf_mil.disa.stig_profile_MAC-1_Classified
  timeout: 45m
  maxHistory: 5
