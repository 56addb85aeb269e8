---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compliancenamespacereports.compliance.openfuyao.cn
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/component: crd
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: compliance.openfuyao.cn
  scope: Namespaced
  names:
    kind: ComplianceNamespaceReport
    listKind: ComplianceNamespaceReportList
    plural: compliancenamespacereports
    singular: compliancenamespacereport
    shortNames:
    - cnr
    categories:
    - findings
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Result
      type: string
      jsonPath: .spec.result
    - name: High
      type: integer
      jsonPath: .spec.counts.high
    - name: Medium
      type: integer
      jsonPath: .spec.counts.medium
    - name: Low
      type: integer
      jsonPath: .spec.counts.low
    - name: Overdue
      type: integer
      jsonPath: .spec.counts.overdue
    - name: Problem
      type: string
      jsonPath: .spec.problem.reason
    - name: Changed
      type: date
      jsonPath: .spec.changed
    - name: Fix first
      type: string
      jsonPath: .spec.fixFirst
    - name: Excused
      type: integer
      jsonPath: .spec.counts.excused
      priority: 1
    - name: Manual
      type: integer
      jsonPath: .spec.counts.manual
      priority: 1
    - name: Owner
      type: string
      jsonPath: .spec.owner
      priority: 1
    - name: Benchmark
      type: string
      jsonPath: .spec.benchmark
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: A namespace's own findings, for whoever administers it. It has the name of its ComplianceScan.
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
            description: One namespace's part of a scan's cluster-wide checks.
            properties:
              result:
                enum:
                - Compliant
                - NonCompliant
                - Error
                type: string
                description: The verdict for this namespace alone.
              problem:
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
                description: Why the result is Error, if no check says so.
              changed:
                description: The end of the last run that changed these findings.
                format: date-time
                type: string
              changedIn:
                description: That run.
                maxLength: 63
                pattern: ^[a-z0-9-]+$
                type: string
              benchmark:
                description: The benchmark.
                type: string
              title:
                description: Its title.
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
                description: Set if that is a ComplianceBenchmark.
              owner:
                description: Who answers for this namespace.
                type: string
              counts:
                properties:
                  high:
                    description: Open findings of high severity. A finding is one check on one object.
                    type: integer
                  medium:
                    description: Open findings of medium severity.
                    type: integer
                  low:
                    description: Open findings of low severity.
                    type: integer
                  overdue:
                    description: Open findings that are past their date.
                    type: integer
                  excused:
                    description: Findings that a waiver covers.
                    type: integer
                  manual:
                    description: Checks that wait for a person.
                    type: integer
                required:
                - high
                - medium
                - low
                - overdue
                - excused
                - manual
                type: object
                description: The findings, counted.
              fixFirst:
                description: The object whose fix closes the most.
                type: string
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
                description: How long a finding may stay open.
              checks:
                description: Those that did not pass here, the most pressing first.
                items:
                  properties:
                    exception:
                      description: The exception that excuses it.
                      type: string
                    new:
                      description: The run that was accepted did not have it.
                      type: boolean
                    firstSeen:
                      format: date-time
                      type: string
                      description: When a run first found it.
                    atLeast:
                      description: It may be older than that.
                      type: boolean
                    due:
                      format: date-time
                      type: string
                      description: When it has to be fixed.
                    rule:
                      description: What the check asks, and how to meet it.
                      properties:
                        id:
                          description: The ID that checks refer to.
                          type: string
                        description:
                          description: The rule's title.
                          type: string
                        remediation:
                          description: How to meet the rule.
                          type: string
                        severity:
                          description: The rating of the benchmark, or of the built-in scanner.
                          enum:
                          - high
                          - medium
                          - low
                          - info
                          type: string
                        category:
                          description: The part of the cluster, such as Control Plane.
                          type: string
                        section:
                          description: The number and title of the rule's section.
                          type: string
                        scored:
                          description: Whether the benchmark counts the rule in its score.
                          type: boolean
                        sourceID:
                          description: The full XCCDF rule ID.
                          type: string
                        version:
                          description: The XCCDF rule version, such as CNTR-K8-000150.
                          type: string
                        references:
                          description: Identifiers in other catalogues, such as CCIs.
                          items:
                            type: string
                          type: array
                        rationale:
                          description: Why the rule matters.
                          type: string
                        risk:
                          description: What the remediation can break.
                          type: string
                        controls:
                          description: The NIST SP 800-53 controls that the rule supports.
                          items:
                            type: string
                          type: array
                        roles:
                          description: 'Set on a rule that is not for this node: the roles that it is for.'
                          items:
                            type: string
                          type: array
                      required:
                      - id
                      type: object
                    status:
                      enum:
                      - PASS
                      - FAIL
                      - WARN
                      - INFO
                      - NOT_APPLICABLE
                      - NOT_CHECKED
                      - ERROR
                      type: string
                      description: The outcome in this namespace.
                    severity:
                      description: How much a failure matters.
                      enum:
                      - high
                      - medium
                      - low
                      - info
                      type: string
                    manual:
                      description: A person has to judge it.
                      type: boolean
                    reason:
                      description: Why it has this status, where that is not plain.
                      type: string
                    note:
                      description: A warning about a check that misleads.
                      type: string
                    objects:
                      description: The objects that fail it, or that the person should look at.
                      items:
                        properties:
                          exception:
                            description: The exception that excuses it.
                            type: string
                          new:
                            description: The run that was accepted did not have it.
                            type: boolean
                          firstSeen:
                            format: date-time
                            type: string
                            description: When a run first found it.
                          atLeast:
                            description: It may be older than that.
                            type: boolean
                          due:
                            format: date-time
                            type: string
                            description: When it has to be fixed.
                          kind:
                            description: Such as Deployment. A pod is named by its top owner.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          namespace:
                            description: Empty for the Namespace itself, and for a ClusterRoleBinding.
                            type: string
                          detail:
                            description: What was found. Of a ClusterRoleBinding, only this namespace's subjects.
                            type: string
                          faults:
                            description: Each thing that it does, where `detail` does not list them all.
                            items:
                              type: string
                            type: array
                          departsFrom:
                            description: An exception that it does more than, or that it came after.
                            type: string
                          beyond:
                            description: What it does that this exception does not accept.
                            items:
                              type: string
                            type: array
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                  required:
                  - rule
                  - status
                  - severity
                  type: object
                type: array
              passed:
                description: Those that passed here.
                items:
                  description: The text of one rule, as the scanner printed it.
                  properties:
                    id:
                      description: The ID that checks refer to.
                      type: string
                    description:
                      description: The rule's title.
                      type: string
                    remediation:
                      description: How to meet the rule.
                      type: string
                    severity:
                      description: The rating of the benchmark, or of the built-in scanner.
                      enum:
                      - high
                      - medium
                      - low
                      - info
                      type: string
                    category:
                      description: The part of the cluster, such as Control Plane.
                      type: string
                    section:
                      description: The number and title of the rule's section.
                      type: string
                    scored:
                      description: Whether the benchmark counts the rule in its score.
                      type: boolean
                    sourceID:
                      description: The full XCCDF rule ID.
                      type: string
                    version:
                      description: The XCCDF rule version, such as CNTR-K8-000150.
                      type: string
                    references:
                      description: Identifiers in other catalogues, such as CCIs.
                      items:
                        type: string
                      type: array
                    rationale:
                      description: Why the rule matters.
                      type: string
                    risk:
                      description: What the remediation can break.
                      type: string
                    controls:
                      description: The NIST SP 800-53 controls that the rule supports.
                      items:
                        type: string
                      type: array
                    roles:
                      description: 'Set on a rule that is not for this node: the roles that it is for.'
                      items:
                        type: string
                      type: array
                  required:
                  - id
                  type: object
                type: array
              exceptions:
                description: Those that bear on this namespace's objects.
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
            required:
            - result
            - changed
            - changedIn
            type: object
            x-kubernetes-map-type: atomic
