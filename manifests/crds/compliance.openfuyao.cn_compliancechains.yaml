---
# Generated from the pydantic models.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compliancechains.compliance.openfuyao.cn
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
    kind: ComplianceChain
    listKind: ComplianceChainList
    plural: compliancechains
    singular: compliancechain
    shortNames:
    - cschain
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Runs
      type: integer
      jsonPath: .spec.number
    - name: Latest
      type: string
      jsonPath: .spec.latest.scanID
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The end of the chain of runs. It has its scan's name, and stays when the scan is deleted.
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
            description: The latest run that was sealed under a scan's name.
            properties:
              folder:
                description: Its cluster's folder in the archive.
                type: string
              number:
                description: Its place in the chain.
                minimum: 0
                type: integer
              latest:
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
                description: That run, which the next one will name.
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
                description: The run that it names.
            required:
            - folder
            - number
            - latest
            type: object
