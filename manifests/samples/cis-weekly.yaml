# Runs now, and then on Sundays at 02:00 UTC.
apiVersion: compliance.openfuyao.cn/v1alpha1
kind: ComplianceScan
metadata:
  name: weekly-cis-scan
spec:
  scanner: kube-bench
  scanType: all
  benchmark: cis-1.8
  schedule: "0 2 * * 0"
  timeout: 30m
  maxHistory: 5
