# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobtemplates.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names:
    kind: JobTemplate
    listKind: JobTemplateList
    plural: jobtemplates
    singular: jobtemplate
    shortNames:
    - jt
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A Job's spec, for the steps of JobFlows. It runs nothing by itself.
        type: object
        properties:
          apiVersion:
            type: string
            description: Always flow.volcano.sh/v1alpha1.
          kind:
            type: string
            description: Always JobTemplate.
          metadata:
            type: object
          spec:
            type: object
            properties:
              tasks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: Name of the task; default<position> if absent.
                    replicas:
                      type: integer
                      format: int32
                      minimum: 0
                      description: How many pods it runs.
                    minAvailable:
                      type: integer
                      format: int32
                      minimum: 0
                      description: Pods that must start together, and succeed. By default its minimum partitions, or all.
                    maxRetry:
                      type: integer
                      format: int32
                      minimum: 0
                      description: Container restarts in the task that raise TaskFailed; 3 by default.
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: The pod template.
                    policies:
                      type: array
                      items:
                        type: object
                        properties:
                          action:
                            type: string
                            enum:
                            - AbortJob
                            - CompleteJob
                            - RestartJob
                            - RestartPartition
                            - RestartPod
                            - RestartTask
                            - ResumeJob
                            - TerminateJob
                            description: What to do.
                          event:
                            type: string
                            enum:
                            - '*'
                            - CommandIssued
                            - JobUpdated
                            - OutOfSync
                            - PodEvicted
                            - PodFailed
                            - PodPending
                            - PodRunning
                            - TaskCompleted
                            - TaskFailed
                            - Unknown
                            description: The event that sets it off.
                          events:
                            type: array
                            items:
                              type: string
                              enum:
                              - '*'
                              - CommandIssued
                              - JobUpdated
                              - OutOfSync
                              - PodEvicted
                              - PodFailed
                              - PodPending
                              - PodRunning
                              - TaskCompleted
                              - TaskFailed
                              - Unknown
                            description: More events, any of which sets it off.
                          exitCode:
                            type: integer
                            format: int32
                            description: A failed pod's exit code that sets it off, in place of events.
                          timeout:
                            type: string
                            description: Act only if the cause lasts this long, such as 5m.
                      description: Reactions to its pods' events, tried before the job's.
                    topologyPolicy:
                      type: string
                      enum:
                      - best-effort
                      - none
                      - restricted
                      - single-numa-node
                      description: NUMA policy, passed to the pods as an annotation. The scheduler does not act on it.
                    dependsOn:
                      type: object
                      properties:
                        name:
                          type: array
                          items:
                            type: string
                          description: Tasks that must be ready before this one's pods are created.
                        iteration:
                          type: string
                          description: 'any: one of them is enough. Otherwise all are needed.'
                      description: Holds its pods back until other tasks are ready.
                    partitionPolicy:
                      type: object
                      required:
                      - totalPartitions
                      - partitionSize
                      properties:
                        totalPartitions:
                          type: integer
                          format: int32
                          minimum: 1
                          description: How many partitions the replicas form.
                        partitionSize:
                          type: integer
                          format: int32
                          minimum: 1
                          description: Replicas in each partition.
                        minPartitions:
                          type: integer
                          format: int32
                          minimum: 0
                          description: Whole partitions that the job needs to start.
                          default: 0
                        networkTopology:
                          type: object
                          properties:
                            mode:
                              type: string
                              enum:
                              - hard
                              - soft
                              description: 'hard: wait rather than pass the tier limit. soft: as close together as there is
                                room.'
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
                          description: How close together each partition must be.
                      description: Splits its replicas into groups that start whole.
                description: The kinds of pod that the job runs. At least one.
              minAvailable:
                type: integer
                format: int32
                minimum: 0
                description: Pods that must start together, and succeed. By default the sum of the tasks' minAvailable.
              minSuccess:
                type: integer
                format: int32
                minimum: 1
                description: The job completes as soon as this many pods have succeeded.
              queue:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The leaf queue that it is counted in.
                default: default
              schedulerName:
                type: string
                maxLength: 63
                description: The scheduler for pods whose template names none.
              priorityClassName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: Ranks the job, and pods whose template names no class.
              maxRetry:
                type: integer
                format: int32
                minimum: 0
                description: Attempts before the job fails.
                default: 3
              ttlSecondsAfterFinished:
                type: integer
                format: int32
                minimum: 0
                description: Deletes the job this long after it has finished.
              runningEstimate:
                type: string
                description: How long it expects to run, such as 2h30m.
              plugins:
                type: object
                additionalProperties:
                  type: array
                  items:
                    type: string
                description: Job plugins by name, each with its arguments.
              policies:
                type: array
                items:
                  type: object
                  properties:
                    action:
                      type: string
                      enum:
                      - AbortJob
                      - CompleteJob
                      - RestartJob
                      - RestartPartition
                      - RestartPod
                      - RestartTask
                      - ResumeJob
                      - TerminateJob
                      description: What to do.
                    event:
                      type: string
                      enum:
                      - '*'
                      - CommandIssued
                      - JobUpdated
                      - OutOfSync
                      - PodEvicted
                      - PodFailed
                      - PodPending
                      - PodRunning
                      - TaskCompleted
                      - TaskFailed
                      - Unknown
                      description: The event that sets it off.
                    events:
                      type: array
                      items:
                        type: string
                        enum:
                        - '*'
                        - CommandIssued
                        - JobUpdated
                        - OutOfSync
                        - PodEvicted
                        - PodFailed
                        - PodPending
                        - PodRunning
                        - TaskCompleted
                        - TaskFailed
                        - Unknown
                      description: More events, any of which sets it off.
                    exitCode:
                      type: integer
                      format: int32
                      description: A failed pod's exit code that sets it off, in place of events.
                    timeout:
                      type: string
                      description: Act only if the cause lasts this long, such as 5m.
                description: Reactions to events of the job and its pods.
              volumes:
                type: array
                items:
                  type: object
                  required:
                  - mountPath
                  properties:
                    mountPath:
                      type: string
                      minLength: 1
                      pattern: ^[^:]*$
                      description: Where every container mounts it. No colon.
                    volumeClaimName:
                      type: string
                      maxLength: 253
                      description: An existing PersistentVolumeClaim.
                    volumeClaim:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: The spec of a claim to create for the job.
                description: Claims that every pod mounts.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - mountPath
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
            description: What to run. An edit affects only later Jobs.
          status:
            type: object
            properties:
              jobDependsOnList:
                type: array
                items:
                  type: string
                description: The existing Jobs that were made from it.
            description: Where it is used.
