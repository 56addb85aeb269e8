# What kwok plays. A scan takes no time here, so all that is measured is the cost of getting it done.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: start}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
  next:
    statusTemplate: |
      phase: Running
      startTime: {{ Now | Quote }}
      containerStatuses:
      - name: scanner
        image: {{ (index .spec.containers 0).image | Quote }}
        imageID: docker.io/aquasec/kube-bench@sha256:0000000000000000000000000000000000000000000000000000000000000000
        ready: true
        restartCount: 0
        state: {running: {startedAt: {{ Now | Quote }}}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: succeed}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
  next:
    statusTemplate: |
      {{ $container := index .status.containerStatuses 0 }}
      phase: Succeeded
      containerStatuses:
      - name: scanner
        image: {{ $container.image | Quote }}
        imageID: {{ $container.imageID | Quote }}
        ready: false
        restartCount: 0
        state:
          terminated: {exitCode: 0, reason: Completed, startedAt: {{ .status.startTime | Quote }}, finishedAt: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: remove}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionGracePeriodSeconds, operator: In, values: ["1"]}
  next:
    delete: true
