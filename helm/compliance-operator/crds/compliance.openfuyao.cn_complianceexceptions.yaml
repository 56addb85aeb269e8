---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: complianceexceptions.compliance.openfuyao.cn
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
    kind: ComplianceException
    listKind: ComplianceExceptionList
    plural: complianceexceptions
    singular: complianceexception
    shortNames:
    - cexc
    categories:
    - compliance
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Type
      type: string
      jsonPath: .spec.type
    - name: Benchmark
      type: string
      jsonPath: .spec.benchmark
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Owner
      type: string
      jsonPath: .spec.owner
    - name: Expires
      type: string
      jsonPath: .spec.expires
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Checks
      type: string
      jsonPath: .spec.checkIDs
      priority: 1
    - name: Excused
      type: integer
      jsonPath: .status.excused
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Excuses checks until a date. They still run and keep their status, but do not count against
          the verdict.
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
            description: What is excused, why, by whom and until when.
            properties:
              type:
                enum:
                - Waiver
                - Attestation
                type: string
                description: A Waiver accepts a check that ran and did not pass. An Attestation answers a manual
                  check.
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
            required:
            - type
            - benchmark
            - checkIDs
            - reason
            - owner
            - expires
            type: object
          status:
            description: Whether the exception has any effect.
            properties:
              phase:
                enum:
                - Active
                - Expired
                - Unused
                - Rejected
                type: string
                description: Active; Unused if the runs since it was made needed it for nothing; Expired; or Rejected.
              excused:
                description: How many checks it excused in the scans' latest runs.
                type: integer
              message:
                description: Why it is Rejected, or why some of it excuses nothing.
                type: string
              announcedExpiry:
                description: The expiry of which the webhook has been told.
                type: string
              accepted:
                description: Digests of each object that it applied to, and of what that did then.
                items:
                  type: string
                type: array
              acceptedUntil:
                format: date-time
                type: string
                description: Its expiry then. A later one renews it, and starts afresh.
              meanings:
                additionalProperties:
                  type: string
                description: 'For a ComplianceBenchmark: each check''s rule when it applied.'
                type: object
              meaningsUntil:
                format: date-time
                type: string
                description: Its expiry then. A later one takes up a changed rule.
            type: object
