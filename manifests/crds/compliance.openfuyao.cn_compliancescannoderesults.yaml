---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compliancescannoderesults.compliance.openfuyao.cn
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
    kind: ComplianceScanNodeResult
    listKind: ComplianceScanNodeResultList
    plural: compliancescannoderesults
    singular: compliancescannoderesult
    shortNames:
    - csnsr
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: ScanName
      type: string
      jsonPath: .spec.scanName
    - name: Node
      type: string
      jsonPath: .spec.nodeName
    - name: Pass
      type: integer
      jsonPath: .spec.passCount
    - name: Fail
      type: integer
      jsonPath: .spec.summary.fail
    - name: Warn
      type: integer
      jsonPath: .spec.summary.warn
    - name: Error
      type: integer
      jsonPath: .spec.summary.error
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The checks of one node, or the cluster-wide checks, in one run.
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
            description: One node's checks in one run.
            properties:
              scanID:
                description: The run.
                maxLength: 63
                pattern: ^[a-z0-9-]+$
                type: string
              scanName:
                description: The ComplianceScan.
                type: string
              nodeName:
                description: The node's full name, or (cluster) for the cluster-wide checks.
                type: string
              nodeType:
                enum:
                - control-plane
                - worker
                - cluster
                type: string
                description: What the node was scanned as.
              summary:
                description: This node's checks, counted by status.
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
              nonPassResults:
                description: Every check that did not pass.
                items:
                  description: The outcome of one rule on one node.
                  properties:
                    id:
                      description: The rule's ID in its benchmark, such as 1.2.1 or V-242376.
                      type: string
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
                      description: The outcome. An exception never changes it.
                    actualValue:
                      description: 'What was found: only the part that bears on the check, redacted.'
                      type: string
                    expectedValue:
                      description: What the rule asks for.
                      type: string
                    reason:
                      description: Why the check has this status, where that is not plain.
                      type: string
                    manual:
                      description: The scanner cannot run this check; a person must.
                      type: boolean
                    inconclusive:
                      description: The scanner's test broke off, so no exception excuses this.
                      type: boolean
                    objects:
                      description: The objects that fail it, or that the person should look at.
                      items:
                        description: One object of the cluster, and what is wrong with it.
                        properties:
                          kind:
                            description: Such as Deployment. A pod is named by its top owner.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          namespace:
                            description: Empty if it has none.
                            type: string
                          detail:
                            description: What was found.
                            type: string
                          faults:
                            description: Each thing that it does, where `detail` does not list them all.
                            items:
                              type: string
                            type: array
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                    findings:
                      description: 'From the built-in scanner: each rule that did not pass.'
                      items:
                        description: Its subject is the node whose result holds it, or else its check's objects.
                        properties:
                          rule:
                            description: The built-in rule's name, which is the same in every benchmark.
                            type: string
                          remedy:
                            properties:
                              action:
                                enum:
                                - set
                                - remove
                                - add
                                - keepOut
                                - moveToFile
                                - restart
                                - editAuditRules
                                - encryptWith
                                - useHTTPS
                                - useOwnCA
                                - limitMode
                                - setOwner
                                - setOwnerBelow
                                - limitVolumeMode
                                - dropVolumeGroup
                                type: string
                                description: What to do.
                              component:
                                description: To which component, such as kubelet.
                                type: string
                              setting:
                                description: The flag, key or variable as it is written there, or a pod's volume.
                                type: string
                              wanted:
                                description: The value, item, mode or owner that would pass.
                                type: string
                              file:
                                description: Where the setting is, or belongs.
                                type: string
                              paths:
                                description: The files whose mode or owner is wrong.
                                items:
                                  type: string
                                type: array
                              found:
                                description: The mode that the volume has now.
                                type: string
                              beside:
                                description: Flags that are set, and that the change has to fit in with.
                                items:
                                  type: string
                                type: array
                            required:
                            - action
                            type: object
                            description: What would mend it on this node.
                        required:
                        - rule
                        type: object
                      type: array
                    watched:
                      description: A manual check whose attestation holds only for the objects it was of.
                      type: boolean
                  required:
                  - id
                  - status
                  type: object
                type: array
              passCount:
                description: How many checks passed.
                type: integer
              passedIDs:
                description: The checks that passed.
                items:
                  type: string
                type: array
              passedByDefault:
                description: Those among them that rest on a component's default.
                items:
                  type: string
                type: array
              scanStartTime:
                description: When this node's scan started.
                format: date-time
                type: string
              scanEndTime:
                description: When it ended.
                format: date-time
                type: string
              ruleSetRef:
                description: The ComplianceRuleSet with the text of these checks.
                type: string
              provenance:
                description: What produced this result.
                properties:
                  benchmark:
                    description: The benchmark that the scanner ran.
                    type: string
                  scannerVersion:
                    description: The scanner's version, where it prints one.
                    type: string
                  imageID:
                    description: The digest of the scanner's image, from the kubelet.
                    type: string
                  contentDigests:
                    description: Digests of the files of rules, before any adaptation.
                    items:
                      type: string
                    type: array
                  adaptations:
                    description: Each change that the operator made to the content.
                    items:
                      type: string
                    type: array
                type: object
              rawResult:
                description: 'With keepRawResult: the redacted output, gzip then base64.'
                type: string
              rawResultOmitted:
                description: The raw output was asked for, but is too large to store.
                type: boolean
              address:
                description: The node's IP address.
                type: string
              fqdn:
                description: Its full DNS name, if it has one.
                type: string
              namespaces:
                description: The namespaces that the built-in cluster-wide checks looked at.
                items:
                  type: string
                type: array
              owners:
                additionalProperties:
                  type: string
                description: For each of those that has the owner label, its value.
                type: object
              partRefs:
                description: 'Where its checks'' objects are too many: the results that hold them.'
                items:
                  type: string
                type: array
              moreObjects:
                description: Set only on such a part, which has no checks itself.
                items:
                  properties:
                    id:
                      description: The check.
                      type: string
                    objects:
                      description: Some of its objects.
                      items:
                        description: One object of the cluster, and what is wrong with it.
                        properties:
                          kind:
                            description: Such as Deployment. A pod is named by its top owner.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          namespace:
                            description: Empty if it has none.
                            type: string
                          detail:
                            description: What was found.
                            type: string
                          faults:
                            description: Each thing that it does, where `detail` does not list them all.
                            items:
                              type: string
                            type: array
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                  required:
                  - id
                  - objects
                  type: object
                type: array
            required:
            - scanID
            - scanName
            - nodeName
            - nodeType
            - summary
            - passCount
            - scanStartTime
            - scanEndTime
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a stored result cannot be changed
            x-kubernetes-map-type: atomic
