---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compliancescanresults.compliance.openfuyao.cn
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
    kind: ComplianceScanResult
    listKind: ComplianceScanResultList
    plural: compliancescanresults
    singular: compliancescanresult
    shortNames:
    - csres
    categories:
    - compliance
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: ScanName
      type: string
      jsonPath: .spec.scanName
    - name: ScanID
      type: string
      jsonPath: .spec.scanID
    - name: Result
      type: string
      jsonPath: .spec.result
    - name: Pass
      type: integer
      jsonPath: .spec.summary.pass
    - name: Fail
      type: integer
      jsonPath: .spec.summary.fail
    - name: Total
      type: integer
      jsonPath: .spec.summary.total
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The plan, counts and verdict of one run of a ComplianceScan.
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
            description: One run of a scan. It is complete, and immutable, once it has a scanEndTime.
            properties:
              schemaVersion:
                description: The version of this format.
                type: string
                default: v1alpha1
              scanID:
                description: 'The run: its start time and four hex digits.'
                maxLength: 63
                pattern: ^[a-z0-9-]+$
                type: string
              scanName:
                description: The ComplianceScan.
                type: string
              scanner:
                enum:
                - kube-bench
                - openscap
                - builtin
                type: string
                description: The scanner that ran.
              benchmark:
                description: The benchmark, such as cis-1.12 or stig-v2r4.
                type: string
              tailoring:
                properties:
                  digest:
                    description: Of the benchmark with its parents, policies, bindings and parameters.
                    type: string
                  extends:
                    description: The ComplianceBenchmarks above it, its parent first.
                    items:
                      type: string
                    type: array
                  basedOn:
                    description: The built-in benchmark above them all, if there is one.
                    type: string
                  departures:
                    description: Every departure from that, in the order they were made.
                    items:
                      properties:
                        id:
                          description: The check.
                          type: string
                        kind:
                          enum:
                          - leftOut
                          - parameters
                          - severity
                          - added
                          type: string
                          description: What was done to it.
                        by:
                          description: The ComplianceBenchmark that did so.
                          type: string
                        title:
                          description: The check's title.
                          type: string
                        detail:
                          description: Why it is left out, its old and new values, or what it judges by.
                          type: string
                      required:
                      - id
                      - kind
                      - by
                      - title
                      - detail
                      type: object
                    type: array
                  meanings:
                    additionalProperties:
                      type: string
                    description: 'By check: its rule, and a digest of any parameters of its own.'
                    type: object
                type: object
                description: 'Set if that is a ComplianceBenchmark: how it is made up.'
              profile:
                description: The XCCDF profile.
                type: string
              nodeCount:
                description: The nodes planned. The cluster-wide checks are no node.
                type: integer
              nodeSummaries:
                description: 'Each node''s counts. Left out when too large: list the node results by label then.'
                items:
                  properties:
                    nodeName:
                      description: The node's full name.
                      type: string
                    nodeType:
                      enum:
                      - control-plane
                      - worker
                      - cluster
                      type: string
                      description: What the node was scanned as.
                    summary:
                      description: The node's checks, counted by status.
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
                      description: The node's ComplianceScanNodeResult.
                      type: string
                  required:
                  - nodeName
                  - nodeType
                  - summary
                  - resultRef
                  type: object
                type: array
              summary:
                description: All checks of all nodes, counted by status.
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
              rawResult:
                description: 'Never set: raw output is on each node''s result.'
                type: string
              scanStartTime:
                description: When the run started.
                format: date-time
                type: string
              scanEndTime:
                format: date-time
                type: string
                description: When it ended. Absent until then.
              result:
                enum:
                - Compliant
                - NonCompliant
                - Error
                type: string
                description: The verdict. Absent until the run ends.
              failure:
                properties:
                  reason:
                    description: The cause as one word, as in the scan's conditions.
                    type: string
                  message:
                    description: The cause, and what to do about it.
                    type: string
                required:
                - reason
                - message
                type: object
                description: Why the run failed, or did not cover what it had to.
              skippedNodes:
                description: Nodes that matched the scan but were not scanned.
                items:
                  properties:
                    nodeName:
                      description: The node's full name.
                      type: string
                    reason:
                      description: Such as NotReady, NotLinux, NoChecksForRole, Virtual or Deleted.
                      type: string
                  required:
                  - nodeName
                  - reason
                  type: object
                type: array
              erroredNodes:
                description: Planned nodes whose result holds an ERROR.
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
                description: Checks that ran, did not pass and are not excused, over all nodes.
              newFindings:
                description: Open findings, over all nodes and objects, that `baseline` lacks.
                type: integer
              baseline:
                description: The open findings that are not new. Absent in release 0.1.0.
                properties:
                  scanID:
                    description: The accepted run. Empty if there is none.
                    type: string
                  scanner:
                    description: Its scanner.
                    type: string
                  benchmark:
                    description: Its benchmark. Under another, only the same rules' findings are known.
                    type: string
                  meanings:
                    additionalProperties:
                      type: string
                    description: 'For a ComplianceBenchmark: the rule behind each check then.'
                    type: object
                  nodes:
                    description: The findings that name no object.
                    items:
                      properties:
                        nodeType:
                          enum:
                          - control-plane
                          - worker
                          - cluster
                          type: string
                          description: Set if this holds for each such node that no entry names.
                        nodes:
                          description: Otherwise, the nodes that it holds for.
                          items:
                            type: string
                          type: array
                        checkIDs:
                          description: Their accepted findings.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  objects:
                    description: The findings that do.
                    items:
                      properties:
                        id:
                          description: The check.
                          type: string
                        digests:
                          description: 'Of each accepted fault of each object: 11 characters each, with no separator.'
                          type: string
                        firstID:
                          description: The ID that went into those, if it was renumbered since.
                          type: string
                      required:
                      - id
                      - digests
                      type: object
                    type: array
                type: object
              regression:
                description: The new findings that first show in this run.
                properties:
                  count:
                    description: How many, over all nodes and objects.
                    type: integer
                  findings:
                    description: The first 20, the most severe first.
                    items:
                      properties:
                        id:
                          description: The check.
                          type: string
                        severity:
                          description: Its severity.
                          type: string
                        node:
                          description: The node, if the finding names no object.
                          type: string
                        kind:
                          description: Otherwise the object's kind.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        owner:
                          description: Who answers for it.
                          type: string
                      required:
                      - id
                      - severity
                      type: object
                    type: array
                  owners:
                    additionalProperties:
                      type: integer
                    description: How many each owner has, for the 200 with the most.
                    type: object
                required:
                - count
                - findings
                type: object
              ages:
                properties:
                  allowedDays:
                    properties:
                      high:
                        description: Days that a finding of high severity may stay open.
                        maximum: 36500
                        minimum: 1
                        type: integer
                      medium:
                        description: The same for medium severity.
                        maximum: 36500
                        minimum: 1
                        type: integer
                      low:
                        description: The same for low severity.
                        maximum: 36500
                        minimum: 1
                        type: integer
                    required:
                    - high
                    - medium
                    - low
                    type: object
                    description: The chart's remediationDays when the run ended.
                  clocks:
                    description: 'When each rule was first seen to fail on each node or object: gzip then base64.'
                    type: string
                required:
                - allowedDays
                - clocks
                type: object
                description: Since when each finding has stood. Absent in release 0.1.0.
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
              fellDue:
                description: Those of them that were not overdue before this run.
                properties:
                  count:
                    description: How many, over all nodes and objects.
                    type: integer
                  findings:
                    description: The first 20, the most severe first.
                    items:
                      properties:
                        id:
                          description: The check.
                          type: string
                        severity:
                          description: Its severity.
                          type: string
                        node:
                          description: The node, if the finding names no object.
                          type: string
                        kind:
                          description: Otherwise the object's kind.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        owner:
                          description: Who answers for it.
                          type: string
                      required:
                      - id
                      - severity
                      type: object
                    type: array
                  owners:
                    additionalProperties:
                      type: integer
                    description: How many each owner has, for the 200 with the most.
                    type: object
                required:
                - count
                - findings
                type: object
              overdueTime:
                format: date-time
                type: string
                description: From when a finding is overdue, until a run shows otherwise.
              excused:
                description: Checks that an exception excused. The summary counts them as they ran.
                type: integer
              exceptions:
                description: The exceptions in force when the run ended.
                items:
                  description: An exception as it stood when a run ended, so that later edits never change that
                    run's report.
                  properties:
                    type:
                      enum:
                      - Waiver
                      - Attestation
                      type: string
                      description: A Waiver accepts a check that ran and did not pass. An Attestation answers a
                        manual check.
                    scanner:
                      enum:
                      - kube-bench
                      - openscap
                      - builtin
                      type: string
                      description: The scanner whose checks are meant. Any, if left out.
                    benchmark:
                      description: The benchmark, as results name it. IDs differ between benchmarks.
                      maxLength: 253
                      minLength: 1
                      type: string
                    checkIDs:
                      description: The checks.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 200
                      minItems: 1
                      type: array
                    nodes:
                      description: The nodes. Every node if empty.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 200
                      type: array
                    objects:
                      description: The objects. The whole check, with any that come later, if empty.
                      items:
                        description: In each field, * matches any text.
                        properties:
                          kind:
                            description: Such as Deployment, as the report gives it.
                            maxLength: 512
                            minLength: 1
                            type: string
                          namespace:
                            description: Left out for an object that is in none.
                            maxLength: 253
                            type: string
                          name:
                            description: The object's name.
                            maxLength: 512
                            minLength: 1
                            type: string
                          accepts:
                            description: What it may do, as `waive` lists that. If empty, what it did when the exception
                              first applied.
                            items:
                              maxLength: 512
                              type: string
                            type: array
                        required:
                        - kind
                        - name
                        type: object
                      maxItems: 500
                      type: array
                    reason:
                      description: Why this is acceptable, for the auditor.
                      maxLength: 2000
                      pattern: \S
                      type: string
                    owner:
                      description: Who answers for it.
                      maxLength: 253
                      pattern: \S
                      type: string
                    expires:
                      description: Runs that end at or after this time, such as 2027-06-30T00:00:00Z, ignore it.
                      format: date-time
                      type: string
                    approval:
                      description: Set by the operator alone, if it came of a request.
                      properties:
                        request:
                          description: The ComplianceExceptionRequest, as NAMESPACE/NAME.
                          type: string
                        requestedBy:
                          description: The user who asked.
                          type: string
                        approvedBy:
                          description: The user who approved.
                          type: string
                      required:
                      - request
                      - requestedBy
                      - approvedBy
                      type: object
                    name:
                      description: The ComplianceException's name.
                      type: string
                    excused:
                      description: How many checks it excused, whole or in part, over all nodes.
                      type: integer
                    exceeded:
                      description: 'Objects that do more than it accepts, and are not excused: digests of each,
                        and of its excess.'
                      items:
                        type: string
                      type: array
                    later:
                      description: 'Under a waiver of a whole check: digests of the objects that came later.'
                      items:
                        type: string
                      type: array
                    writtenFor:
                      properties:
                        benchmark:
                          description: The benchmark that the exception names.
                          type: string
                        checkIDs:
                          description: Its own ID for each of the run's checks, in order.
                          items:
                            type: string
                          type: array
                      required:
                      - benchmark
                      - checkIDs
                      type: object
                      description: Set if it followed its rules here from other IDs.
                  required:
                  - type
                  - benchmark
                  - checkIDs
                  - reason
                  - owner
                  - expires
                  - name
                  type: object
                type: array
              origin:
                description: Where the run took place.
                properties:
                  clusterName:
                    description: The chart's clusterName.
                    type: string
                  clusterID:
                    description: The UID of the kube-system namespace.
                    type: string
                  kubernetesVersion:
                    description: The API server's version.
                    type: string
                  operatorVersion:
                    description: The operator's version.
                    type: string
                  scannerImage:
                    description: The scanner image, as configured.
                    type: string
                  operatorNamespace:
                    description: Where the operator and its scan pods ran.
                    type: string
                  clusterOwner:
                    description: Who answers for nodes, and for all that has no other owner.
                    type: string
                type: object
              chain:
                properties:
                  number:
                    description: The run's place among those of its scan's name, from 1.
                    minimum: 1
                    type: integer
                  previous:
                    properties:
                      scanID:
                        description: The run.
                        type: string
                      digest:
                        description: The digest in its seal.
                        type: string
                      forArchive:
                        description: The operator had an archive to copy it to.
                        type: boolean
                    required:
                    - scanID
                    - digest
                    type: object
                    description: The run before it. Absent if there was none.
                  due:
                    properties:
                      start:
                        description: When the schedule starts the next run.
                        format: date-time
                        type: string
                      deadline:
                        description: 'When that run is overdue: its timeout and 15 minutes later.'
                        format: date-time
                        type: string
                    required:
                    - start
                    - deadline
                    type: object
                    description: The next run. Absent with no schedule, or while that is suspended.
                required:
                - number
                type: object
                description: The run before it, and when the next is due. Not in release 0.1.0.
              seal:
                properties:
                  digest:
                    description: 'sha256: and the digest of the run''s manifest.'
                    type: string
                  signature:
                    description: Ed25519 over the digest's text, in base64. Absent without a key.
                    type: string
                  keyID:
                    description: 'sha256: and the digest of the raw public key.'
                    type: string
                required:
                - digest
                type: object
                description: The digest of all that is stored of this run, and its signature.
              plan:
                description: What the run set out to do.
                properties:
                  scan:
                    description: The scan's spec when the run began.
                    properties:
                      scanner:
                        enum:
                        - kube-bench
                        - openscap
                        - builtin
                        type: string
                        description: builtin for CIS benchmarks and the DISA STIG, kube-bench for CIS, or openscap
                          for SCAP content.
                      scanType:
                        enum:
                        - control-plane
                        - worker
                        - all
                        type: string
                        description: Which nodes to scan.
                      profile:
                        description: 'openscap: the XCCDF profile. By default xccdf_mil.disa.stig_profile_MAC-1_Classified.'
                        maxLength: 253
                        pattern: ^([A-Za-z0-9][-_.A-Za-z0-9]*)?$
                        type: string
                      benchmark:
                        description: 'Not for openscap: such as cis-1.12, or a ComplianceBenchmark. By default the
                          CIS one that fits.'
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
                        description: How long a run may take. Nodes that finished in time are kept.
                        maxLength: 20
                        pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$
                        type: string
                      maxHistory:
                        description: How many runs to keep.
                        maximum: 20
                        minimum: 1
                        type: integer
                      imagePullPolicy:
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
                        description: How long to keep a finished Job, such as 1h. By default it goes once its result
                          is stored.
                        maxLength: 20
                        pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$
                        type: string
                      maxConcurrentNodes:
                        description: How many Jobs run at once.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      requireFullCoverage:
                        description: Make the verdict Error, and not NonCompliant, if a Linux node was skipped,
                          for any reason.
                        type: boolean
                      clusterChecks:
                        description: 'builtin and kube-bench: also run the cluster-wide checks, unless scanType
                          is worker.'
                        type: boolean
                      keepRawResult:
                        description: Store each node's redacted scanner output on its result.
                        type: boolean
                      unmodifiedContent:
                        description: 'openscap: do not adapt the content''s detection of Kubernetes and of the control
                          plane.'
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
                  generation:
                    description: That spec's generation.
                    type: integer
                  baseline:
                    description: What the nodes are checked against.
                    properties:
                      benchmark:
                        description: The benchmark. Empty where only the output can tell.
                        type: string
                      profile:
                        description: The XCCDF profile.
                        type: string
                      platform:
                        description: The Kubernetes distribution, where it matters to the scanner.
                        type: string
                      rulesDigest:
                        description: 'builtin: the digest of the rules. A result from others is refused.'
                        type: string
                      pinnedImage:
                        description: 'builtin: the manager''s image by its digest, where it has one.'
                        type: string
                      ownerLabel:
                        description: 'builtin: the label of a namespace that names its owner.'
                        type: string
                      definition:
                        description: 'builtin: a ComplianceBenchmark with its parents, policies, bindings and parameters,
                          as JSON.'
                        type: string
                    type: object
                  deadline:
                    description: When the run times out.
                    format: date-time
                    type: string
                  nodes:
                    description: The nodes to scan. Dropped when each has a result.
                    items:
                      properties:
                        role:
                          description: What these nodes are scanned as.
                          enum:
                          - cluster
                          - control-plane
                          - etcd
                          - worker
                          type: string
                        names:
                          description: The nodes' full names.
                          items:
                            type: string
                          type: array
                      required:
                      - role
                      - names
                      type: object
                    type: array
                required:
                - scan
                - generation
                - baseline
                - deadline
                type: object
            required:
            - scanID
            - scanName
            - scanner
            - nodeCount
            - summary
            - scanStartTime
            type: object
            x-kubernetes-validations:
            - rule: '!has(oldSelf.scanEndTime) || self == oldSelf'
              message: a stored result cannot be changed
          status:
            description: Whether the run has ended.
            properties:
              phase:
                enum:
                - Pending
                - Processing
                - Completed
                - Failed
                type: string
                description: Processing while the run lasts, then Completed or Failed.
              completionTime:
                format: date-time
                type: string
                description: When the run ended.
              message:
                description: The outcome in words.
                type: string
            type: object
