# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames:
    - pg
    - podgroup-v1beta1
  versions:
  - name: v1beta1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: STATUS
      type: string
      jsonPath: .status.phase
    - name: minMember
      type: integer
      jsonPath: .spec.minMember
    - name: RUNNINGS
      type: integer
      jsonPath: .status.running
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: QUEUE
      type: string
      jsonPath: .spec.queue
      priority: 1
    selectableFields:
    - jsonPath: .spec.queue
    schema:
      openAPIV3Schema:
        description: Pods that start together or not at all. A pod joins by the annotation scheduling.k8s.io/group-name.
        type: object
        properties:
          apiVersion:
            type: string
            description: Always scheduling.volcano.sh/v1beta1.
          kind:
            type: string
            description: Always PodGroup.
          metadata:
            type: object
          spec:
            type: object
            properties:
              minMember:
                type: integer
                format: int32
                minimum: 0
                description: Pods that must fit before any of them starts.
              minTaskMember:
                type: object
                additionalProperties:
                  type: integer
                  format: int32
                description: Minimum for each task, by volcano.sh/task-spec. Holds if minMember covers their sum.
              minResources:
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                description: What the queue must have room for to admit the gang.
              queue:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The queue that the gang is counted in.
                default: default
              priorityClassName:
                type: string
                description: The PriorityClass that ranks the gang.
              networkTopology:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - hard
                    - soft
                    description: 'hard: wait rather than pass the tier limit. soft: as close together as there is room.'
                    default: hard
                  highestTierAllowed:
                    type: integer
                    format: int32
                    minimum: 0
                    description: The pods stay within one HyperNode up to this tier.
                  highestTierName:
                    type: string
                    maxLength: 253
                    description: The same limit, by a HyperNode's tierName. Give only one of the two.
                description: How close together the pods must be.
              subGroupPolicy:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Name of the policy.
                    subGroupSize:
                      type: integer
                      format: int32
                      minimum: 1
                      description: Pods that a subgroup needs before any of them starts.
                      default: 1
                    minSubGroups:
                      type: integer
                      format: int32
                      minimum: 0
                      description: Whole subgroups that the gang needs to start.
                      default: 0
                    labelSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Labels that must all be there, with these values.
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                                description: The label that is tested.
                              operator:
                                type: string
                                description: In, NotIn, Exists or DoesNotExist.
                              values:
                                type: array
                                items:
                                  type: string
                                description: What In and NotIn compare with; empty for the other operators.
                          description: Tests that must all pass.
                      description: The pods that this policy splits into subgroups.
                    matchLabelKeys:
                      type: array
                      items:
                        type: string
                      description: Pods with equal values for these labels are one subgroup.
                    networkTopology:
                      type: object
                      properties:
                        mode:
                          type: string
                          enum:
                          - hard
                          - soft
                          description: 'hard: wait rather than pass the tier limit. soft: as close together as there is room.'
                          default: hard
                        highestTierAllowed:
                          type: integer
                          format: int32
                          minimum: 0
                          description: The pods stay within one HyperNode up to this tier.
                        highestTierName:
                          type: string
                          maxLength: 253
                          description: The same limit, by a HyperNode's tierName. Give only one of the two.
                      description: How close together each subgroup must be.
                description: Splits the gang into parts that start whole.
            description: What the gang needs.
          status:
            type: object
            properties:
              phase:
                type: string
                description: Pending, Inqueue, Running, Unknown or Completed.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: Unschedulable, Scheduled, Evicted, FirstInLine or OverShare.
                    status:
                      type: string
                      description: True or False.
                    transitionID:
                      type: string
                      description: Identifies this change.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    reason:
                      type: string
                      description: The cause, for programs.
                    message:
                      type: string
                      description: The cause, for people.
                description: One for each type.
              running:
                type: integer
                format: int32
                minimum: 0
                description: Running pods.
              succeeded:
                type: integer
                format: int32
                minimum: 0
                description: Pods that have succeeded.
              failed:
                type: integer
                format: int32
                minimum: 0
                description: Pods that have failed.
              waiting:
                type: object
                properties:
                  cause:
                    type: string
                    description: What blocks the pods, for programs.
                  message:
                    type: string
                    description: What blocks the pods, in numbers.
                  remedy:
                    type: string
                    description: What would let them start.
                  estimatedStart:
                    type: string
                    format: date-time
                    description: An estimate, from run times. Absent if it cannot be known.
                  plannedHyperNodes:
                    type: array
                    items:
                      type: string
                    description: 'If the gang has a plan: the lowest HyperNode of each node in it. A plan can move.'
                description: Why pods of the gang wait. Absent when none does.
            description: What the scheduler has found.
