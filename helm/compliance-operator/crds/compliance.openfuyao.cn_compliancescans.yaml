---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compliancescans.compliance.openfuyao.cn
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/component: crd
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: compliance.openfuyao.cn
  scope: Cluster
  names:
    kind: ComplianceScan
    listKind: ComplianceScanList
    plural: compliancescans
    singular: compliancescan
    shortNames:
    - cscan
    categories:
    - compliance
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Scanner
      type: string
      jsonPath: .spec.scanner
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: Result
      type: string
      jsonPath: .status.lastScanResult
    - name: LastScan
      type: date
      jsonPath: .status.lastScanTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: ScanID
      type: string
      jsonPath: .status.lastScanID
      priority: 1
    - name: Benchmark
      type: string
      jsonPath: .status.scanHistory[0].benchmark
      priority: 1
    - name: Pass
      type: integer
      jsonPath: .status.scanHistory[0].summary.pass
      priority: 1
    - name: Fail
      type: integer
      jsonPath: .status.scanHistory[0].summary.fail
      priority: 1
    - name: Warn
      type: integer
      jsonPath: .status.scanHistory[0].summary.warn
      priority: 1
    - name: Next
      type: string
      jsonPath: .status.nextScheduleTime
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: 'Scans the cluster''s nodes against a benchmark: when created, when triggered, and on a schedule.'
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to scan, and when. A run uses the spec as it stood when the run began.
            properties:
              scanner:
                enum:
                - kube-bench
                - openscap
                - builtin
                type: string
                default: builtin
                description: builtin for CIS benchmarks and the DISA STIG, kube-bench for CIS, or openscap for SCAP
                  content.
              scanType:
                enum:
                - control-plane
                - worker
                - all
                type: string
                default: all
                description: Which nodes to scan.
              profile:
                description: 'openscap: the XCCDF profile. By default xccdf_mil.disa.stig_profile_MAC-1_Classified.'
                maxLength: 253
                pattern: ^([A-Za-z0-9][-_.A-Za-z0-9]*)?$
                type: string
              benchmark:
                description: 'Not for openscap: such as cis-1.12, or a ComplianceBenchmark. By default the CIS one
                  that fits.'
                maxLength: 63
                pattern: ^([A-Za-z0-9][-_.A-Za-z0-9]*)?$
                type: string
              schedule:
                description: When to run again, as in a CronJob, such as '0 2 * * 0'.
                maxLength: 128
                type: string
              timeZone:
                description: The schedule's time zone, such as Europe/Oslo. UTC if empty.
                maxLength: 64
                type: string
              suspend:
                description: Start no run for the schedule or an edit. A trigger still starts one.
                type: boolean
              nodeSelector:
                additionalProperties:
                  type: string
                description: Scan only nodes with all these labels.
                maxProperties: 64
                type: object
              nodeSelectorExpressions:
                description: Scan only nodes whose labels also pass all these tests.
                items:
                  properties:
                    key:
                      description: The label's key.
                      maxLength: 317
                      type: string
                    operator:
                      description: How the label is tested.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      type: string
                    values:
                      description: For In and NotIn.
                      items:
                        type: string
                      maxItems: 256
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: In and NotIn need values; Exists and DoesNotExist take none
                    rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                maxItems: 64
                type: array
              tolerations:
                description: Added to the scan pods, which already tolerate every taint.
                items:
                  properties:
                    key:
                      description: The taint's key.
                      type: string
                    operator:
                      enum:
                      - Exists
                      - Equal
                      type: string
                      description: How the value is compared.
                    value:
                      description: The taint's value.
                      type: string
                    effect:
                      description: The taint's effect.
                      enum:
                      - ''
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    tolerationSeconds:
                      minimum: 0
                      type: integer
                      description: How long a NoExecute taint is tolerated.
                  type: object
                maxItems: 64
                type: array
              timeout:
                default: 30m
                description: How long a run may take. Nodes that finished in time are kept.
                maxLength: 20
                pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$
                type: string
                x-kubernetes-validations:
                - message: must be longer than 0s
                  rule: self.matches('[1-9]')
              maxHistory:
                default: 5
                description: How many runs to keep.
                maximum: 20
                minimum: 1
                type: integer
              imagePullPolicy:
                default: IfNotPresent
                description: The pull policy of the scanner's image.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              imagePullSecrets:
                description: Secrets for pulling the scanner's image.
                items:
                  properties:
                    name:
                      description: The name of a Secret in the operator's namespace.
                      maxLength: 253
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
              resources:
                properties:
                  requests:
                    additionalProperties:
                      maxLength: 32
                      pattern: ^[+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: 'What is reserved, such as cpu: 100m.'
                    maxProperties: 8
                    type: object
                  limits:
                    additionalProperties:
                      maxLength: 32
                      pattern: ^[+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: The most that may be used.
                    maxProperties: 8
                    type: object
                type: object
                description: The scanner's resources. By default at most 500m of CPU and 512Mi of memory.
              priorityClassName:
                description: The scan pods' PriorityClass.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                type: string
              jobTTL:
                description: How long to keep a finished Job, such as 1h. By default it goes once its result is
                  stored.
                maxLength: 20
                pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$
                type: string
              maxConcurrentNodes:
                default: 100
                description: How many Jobs run at once.
                maximum: 1000
                minimum: 1
                type: integer
              requireFullCoverage:
                description: Make the verdict Error, and not NonCompliant, if a Linux node was skipped, for any
                  reason.
                type: boolean
              clusterChecks:
                default: true
                description: 'builtin and kube-bench: also run the cluster-wide checks, unless scanType is worker.'
                type: boolean
              keepRawResult:
                description: Store each node's redacted scanner output on its result.
                type: boolean
              unmodifiedContent:
                description: 'openscap: do not adapt the content''s detection of Kubernetes and of the control plane.'
                type: boolean
              content:
                properties:
                  name:
                    description: A ConfigMap in the operator's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  key:
                    description: The key that holds the file.
                    maxLength: 253
                    pattern: ^[a-zA-Z0-9_][-._a-zA-Z0-9]*$
                    type: string
                required:
                - name
                - key
                type: object
                description: 'openscap: a SCAP data stream to use in place of the image''s.'
              tailoring:
                properties:
                  name:
                    description: A ConfigMap in the operator's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  key:
                    description: The key that holds the file.
                    maxLength: 253
                    pattern: ^[a-zA-Z0-9_][-._a-zA-Z0-9]*$
                    type: string
                required:
                - name
                - key
                type: object
                description: 'openscap: an XCCDF tailoring file.'
            type: object
          status:
            description: The current run, and those before it.
            properties:
              phase:
                enum:
                - Pending
                - Launching
                - Running
                - Collecting
                - Done
                - Failed
                - Ignored
                type: string
                description: Where the current run stands.
              lastScanTime:
                format: date-time
                type: string
                description: When the latest run started.
              lastScanID:
                description: The latest run.
                type: string
              lastScanResult:
                enum:
                - Compliant
                - NonCompliant
                - Error
                type: string
                description: The latest run's verdict. Absent until it ends.
              lastSuccessfulTime:
                format: date-time
                type: string
                description: When a run last ended Done with no Error.
              scanHistory:
                description: Ended runs, the newest first.
                items:
                  properties:
                    scanID:
                      description: The run, for `report --scan-id`.
                      maxLength: 63
                      pattern: ^[a-z0-9-]+$
                      type: string
                    scanTime:
                      description: When it started.
                      format: date-time
                      type: string
                    phase:
                      description: How it ended.
                      enum:
                      - Done
                      - Failed
                      type: string
                    result:
                      enum:
                      - Compliant
                      - NonCompliant
                      - Error
                      type: string
                      description: Its verdict.
                    summary:
                      description: Its checks, counted by status.
                      properties:
                        pass:
                          description: Checks that passed.
                          minimum: 0
                          type: integer
                        fail:
                          description: Checks that failed.
                          minimum: 0
                          type: integer
                        warn:
                          description: Manual checks, and unscored or inconclusive ones that did not pass.
                          minimum: 0
                          type: integer
                        info:
                          description: Checks that only inform.
                          minimum: 0
                          type: integer
                        error:
                          description: Checks or nodes that could not be evaluated.
                          minimum: 0
                          type: integer
                        total:
                          description: All checks.
                          minimum: 0
                          type: integer
                        notApplicable:
                          description: Checks that do not apply to the node.
                          minimum: 0
                          type: integer
                        notChecked:
                          description: Checks that the scanner left to a person.
                          minimum: 0
                          type: integer
                      required:
                      - pass
                      - fail
                      - warn
                      - info
                      - error
                      - total
                      - notApplicable
                      - notChecked
                      type: object
                    resultRef:
                      description: Its ComplianceScanResult.
                      type: string
                    benchmark:
                      description: Its benchmark.
                      type: string
                    scannedNodes:
                      description: Nodes that gave a result with no ERROR.
                      type: integer
                    matchingNodes:
                      description: Nodes that matched the scan, skipped ones included.
                      type: integer
                    findings:
                      properties:
                        high:
                          description: Findings of high severity.
                          type: integer
                        medium:
                          description: Findings of medium severity.
                          type: integer
                        low:
                          description: Findings of low severity.
                          type: integer
                        info:
                          description: Findings on unscored rules.
                          type: integer
                      type: object
                      description: Findings that are not excused, over all nodes.
                    newFindings:
                      description: Open findings, over all nodes and objects, that nobody had accepted.
                      type: integer
                    overdue:
                      properties:
                        high:
                          description: Findings of high severity.
                          type: integer
                        medium:
                          description: Findings of medium severity.
                          type: integer
                        low:
                          description: Findings of low severity.
                          type: integer
                        info:
                          description: Findings on unscored rules.
                          type: integer
                      type: object
                      description: Open findings past due, over all nodes and objects.
                    overdueTime:
                      format: date-time
                      type: string
                      description: From when a finding is overdue, until a run shows otherwise.
                    excused:
                      description: Checks that an exception excused.
                      type: integer
                  required:
                  - scanID
                  - scanTime
                  - phase
                  - result
                  - summary
                  - resultRef
                  type: object
                maxItems: 20
                type: array
              conditions:
                description: Complete, Failed, Progressing, FullCoverage, Scheduled, Signed, Archived, Reconciling,
                  Stalled.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it speaks of.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              activeJobs:
                description: Jobs whose result is not stored yet.
                minimum: 0
                type: integer
              activeScanner:
                enum:
                - kube-bench
                - openscap
                - builtin
                type: string
                description: The scanner of the latest run.
              nextScheduleTime:
                format: date-time
                type: string
                description: When the schedule next starts a run.
              progress:
                description: Nodes finished of nodes planned, such as 2/3.
                type: string
              lastTrigger:
                description: A digest of the trigger annotation, while it is being handled.
                type: string
              observedGeneration:
                description: The generation of the spec that this status speaks of.
                type: integer
            type: object
