---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: complianceheartbeats.compliance.openfuyao.cn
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
    kind: ComplianceHeartbeat
    listKind: ComplianceHeartbeatList
    plural: complianceheartbeats
    singular: complianceheartbeat
    shortNames:
    - cbeat
    categories:
    - findings
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .spec.state
    - name: Last run
      type: date
      jsonPath: .spec.scanEndTime
    - name: Stale at
      type: string
      jsonPath: .spec.staleAt
    - name: ScanID
      type: string
      jsonPath: .spec.scanID
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: When a scan last ran. Everyone may read it, so it names no namespace and holds no finding.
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
            description: The run that the namespaces' reports stand for.
            properties:
              scanID:
                description: The latest run that has been published.
                maxLength: 63
                pattern: ^[a-z0-9-]+$
                type: string
              scanStartTime:
                description: When it started.
                format: date-time
                type: string
              scanEndTime:
                description: When it ended.
                format: date-time
                type: string
              staleAt:
                description: From then on, with no later run, no report is to be relied on.
                format: date-time
                type: string
              state:
                description: Incomplete while some namespace's report is not of this run. Error if the run's verdict
                  was that.
                enum:
                - Current
                - Incomplete
                - Error
                - Stale
                type: string
              acceptedRun:
                description: The run against which findings count as new.
                type: string
              unfinished:
                description: Some report could not be written, and will be tried again.
                type: boolean
              stamps:
                description: 'A digest of each report that holds for this run: 11 characters each.'
                type: string
            required:
            - scanID
            - scanStartTime
            - scanEndTime
            - staleAt
            - state
            type: object
