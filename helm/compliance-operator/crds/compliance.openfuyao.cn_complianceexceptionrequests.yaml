---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: complianceexceptionrequests.compliance.openfuyao.cn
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
    kind: ComplianceExceptionRequest
    listKind: ComplianceExceptionRequestList
    plural: complianceexceptionrequests
    singular: complianceexceptionrequest
    shortNames:
    - cexr
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Checks
      type: string
      jsonPath: .spec.checkIDs
    - name: RequestedBy
      type: string
      jsonPath: .spec.requestedBy
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Expires
      type: string
      jsonPath: .spec.expires
      priority: 1
    - name: Exception
      type: string
      jsonPath: .status.exception
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Asks for a waiver of objects in its namespace. It excuses nothing until someone else approves
          it.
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
            description: What is asked, why, by whom and until when.
            properties:
              benchmark:
                description: The benchmark, as results name it.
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
              objects:
                description: Objects in the request's namespace, or that Namespace itself.
                items:
                  description: It has no namespace of its own and no *, so that an approver sees all that the waiver
                    will ever accept.
                  properties:
                    kind:
                      description: Such as Deployment, as the report gives it.
                      maxLength: 512
                      pattern: ^[^*/]+$
                      type: string
                    name:
                      description: Its name, in the request's namespace.
                      maxLength: 512
                      pattern: ^[^*]+$
                      type: string
                    accepts:
                      description: What it may do, as `waive` lists that.
                      items:
                        maxLength: 512
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - kind
                  - name
                  - accepts
                  type: object
                maxItems: 500
                minItems: 1
                type: array
              reason:
                description: Why this is acceptable, for the approver.
                maxLength: 2000
                pattern: \S
                type: string
              owner:
                description: Who answers for it.
                maxLength: 253
                pattern: \S
                type: string
              expires:
                description: When the waiver ends, such as 2027-06-30T00:00:00Z.
                format: date-time
                type: string
              requestedBy:
                description: Your name in `kubectl auth whoami`. The API server accepts no other.
                type: string
            required:
            - benchmark
            - checkIDs
            - objects
            - reason
            - owner
            - expires
            - requestedBy
            type: object
          status:
            description: An approver writes the decision, and the operator the rest.
            properties:
              decision:
                properties:
                  outcome:
                    description: What was decided.
                    enum:
                    - Approved
                    - Rejected
                    type: string
                  by:
                    description: The user who decided. The API server accepts no other name.
                    type: string
                  generation:
                    description: The generation of the spec that was decided. It holds for no other.
                    type: integer
                  reason:
                    description: Why it was rejected.
                    maxLength: 2000
                    type: string
                required:
                - outcome
                - by
                - generation
                type: object
                description: The latest decision.
              phase:
                enum:
                - Pending
                - Approved
                - Rejected
                - Blocked
                type: string
                description: Pending; Approved, once the exception is made; Rejected; or Blocked, if it cannot be
                  made.
              message:
                description: Who decided, and why it is Rejected or Blocked.
                type: string
              exception:
                description: The ComplianceException that its latest approval made.
                type: string
              observedGeneration:
                description: The generation of the spec that the phase speaks of.
                type: integer
            type: object
