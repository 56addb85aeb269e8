# Every node, and the cluster-wide checks. Leave `benchmark` out to get the one that fits the cluster.
apiVersion: compliance.openfuyao.cn/v1alpha1
kind: ComplianceScan
metadata:
  name: cis-benchmark-scan
spec:
  scanner: kube-bench
  scanType: all
  benchmark: cis-1.8
  timeout: 30m
  maxHistory: 5
