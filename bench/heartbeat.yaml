apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: heartbeat}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions: [{key: .status.conditions, operator: Exists}]
  # A kubelet reports its status every five minutes.
  delay: {durationMilliseconds: 30000, jitterDurationMilliseconds: 570000}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, lastHeartbeatTime: {{ Now | Quote }}}
