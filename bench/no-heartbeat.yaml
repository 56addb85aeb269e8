# A stage that matches no node. With no stage for nodes at all, kwok would play its own.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: never}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions: [{key: .metadata.name, operator: DoesNotExist}]
  next: {}
