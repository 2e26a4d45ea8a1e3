# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Cluster
  names:
    kind: Queue
    listKind: QueueList
    plural: queues
    singular: queue
    shortNames:
    - q
    - queue-v1beta1
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: PARENT
      type: string
      jsonPath: .spec.parent
    selectableFields:
    - jsonPath: .spec.parent
    schema:
      openAPIV3Schema:
        description: A share of the cluster. Queues form a tree under root, and jobs go to its leaves.
        type: object
        properties:
          apiVersion:
            type: string
            description: Always scheduling.volcano.sh/v1beta1.
          kind:
            type: string
            description: Always Queue.
          metadata:
            type: object
          spec:
            type: object
            properties:
              parent:
                type: string
                description: The queue above this one; root if empty.
              weight:
                type: integer
                format: int32
                minimum: 1
                maximum: 65535
                description: Relative share among its siblings, under the proportion plugin.
                default: 1
              capability:
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                description: The most that this queue and those below it may hold.
              deserved:
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                description: What it lends when idle and takes back, under the capacity plugin.
              guarantee:
                type: object
                properties:
                  resource:
                    type: object
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      x-kubernetes-int-or-string: true
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    description: The amounts.
                description: What is kept free for it and never reclaimed.
              reclaimable:
                type: boolean
                description: Whether other queues may take back what it borrowed; true if absent.
              priority:
                type: integer
                format: int32
                minimum: 0
                description: A higher priority is served first and reclaimed from last.
              affinity:
                type: object
                properties:
                  nodeGroupAffinity:
                    type: object
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        type: array
                        items:
                          type: string
                        description: Node groups for which the rule must hold.
                      preferredDuringSchedulingIgnoredDuringExecution:
                        type: array
                        items:
                          type: string
                        description: Node groups for which the rule is a preference.
                    description: Node groups to run on.
                  nodeGroupAntiAffinity:
                    type: object
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        type: array
                        items:
                          type: string
                        description: Node groups for which the rule must hold.
                      preferredDuringSchedulingIgnoredDuringExecution:
                        type: array
                        items:
                          type: string
                        description: Node groups for which the rule is a preference.
                    description: Node groups to stay off.
                description: Where its pods run, by node label volcano.sh/nodegroup-name.
              dequeueStrategy:
                type: string
                enum:
                - fifo
                - traverse
                description: 'Stored, with no effect: later jobs may always overtake.'
                default: traverse
              type:
                type: string
                maxLength: 253
                description: Stored, with no effect.
              extendClusters:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Name of the cluster.
                    weight:
                      type: integer
                      format: int32
                      description: Its relative share.
                    capacity:
                      type: object
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      description: What it offers.
                description: If set, its jobs are marked as forwarded.
            description: The share and its limits.
          status:
            type: object
            properties:
              state:
                type: string
                description: Open, Closing or Closed. A Command changes it.
              allocated:
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                description: Requests of the placed, unfinished pods here and below.
              deserved:
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                description: What the proportion or capacity plugin finds that it deserves.
              pastUse:
                type: object
                required:
                - share
                - time
                properties:
                  share:
                    type: number
                    description: The fading mean of its largest share of any resource of the cluster, from 0 to 1.
                  time:
                    type: string
                    format: date-time
                    description: When that was so. Since then it has held what is allocated.
                description: Its use of late, under the past-use plugin.
              penalties:
                type: object
                properties:
                  overruns:
                    type: object
                    additionalProperties:
                      type: string
                      format: date-time
                    description: Until when each person's estimates do not count here.
                  overShare:
                    type: string
                    format: date-time
                    description: Until when no job gets a plan that passes the fair share.
                description: For its past jobs, under the reservation plugin.
              warnings:
                type: array
                items:
                  type: string
                description: Its fields that the scheduler's configuration does not use.
              pending:
                type: integer
                format: int32
                minimum: 0
                description: PodGroups in phase Pending.
              inqueue:
                type: integer
                format: int32
                minimum: 0
                description: PodGroups in phase Inqueue.
              running:
                type: integer
                format: int32
                minimum: 0
                description: PodGroups in phase Running.
              unknown:
                type: integer
                format: int32
                minimum: 0
                description: PodGroups in phase Unknown.
              completed:
                type: integer
                format: int32
                minimum: 0
                description: PodGroups in phase Completed.
              reservation:
                type: object
                properties:
                  nodes:
                    type: array
                    items:
                      type: string
                    description: Names of nodes.
                  resource:
                    type: object
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      x-kubernetes-int-or-string: true
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    description: The amounts.
                description: Stored, never written.
            description: Its state and use.
