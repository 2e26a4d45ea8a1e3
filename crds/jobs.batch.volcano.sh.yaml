# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names:
    kind: Job
    listKind: JobList
    plural: jobs
    singular: job
    shortNames:
    - vcjob
    - vj
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: STATUS
      type: string
      jsonPath: .status.state.phase
    - name: minAvailable
      type: integer
      jsonPath: .status.minAvailable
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
        description: 'A batch job: tasks of pods that start as one gang, wait in a queue, and restart by policy.'
        type: object
        properties:
          apiVersion:
            type: string
            description: Always batch.volcano.sh/v1alpha1.
          kind:
            type: string
            description: Always Job.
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
            description: What to run.
          status:
            type: object
            properties:
              state:
                type: object
                properties:
                  phase:
                    type: string
                    description: Pending, Running, Restarting, Aborting, Aborted, Completing, Completed, Terminating, Terminated
                      or Failed.
                  reason:
                    type: string
                    description: Why it is in this phase, for programs.
                  message:
                    type: string
                    description: Why it is in this phase, for people.
                  lastTransitionTime:
                    type: string
                    format: date-time
                    description: When it entered this phase.
                description: The current phase.
              minAvailable:
                type: integer
                format: int32
                minimum: 0
                description: The spec's minAvailable.
              pending:
                type: integer
                format: int32
                minimum: 0
                description: Pending pods.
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
              unknown:
                type: integer
                format: int32
                minimum: 0
                description: Pods in phase Unknown.
              terminating:
                type: integer
                format: int32
                minimum: 0
                description: Pods that are being deleted.
              taskStatusCount:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    phase:
                      type: object
                      additionalProperties:
                        type: integer
                        format: int32
                      description: How many pods are in each pod phase.
                description: Pod counts for each task.
              taskRecords:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    created:
                      type: string
                      description: 'Indexes whose pod has been created, as ranges: 0-3,7.'
                    succeeded:
                      type: string
                      description: Indexes whose pod has succeeded, even if it is gone.
                    failed:
                      type: string
                      description: Indexes whose pod has failed, even if it is gone.
                    deferred:
                      type: string
                      description: Indexes whose pod is due, but for the limit on waiting pods.
                description: What became of each task's replicas in this attempt.
              version:
                type: integer
                format: int32
                minimum: 0
                description: Rises each time that the job's pods are torn down or evicted.
              retryCount:
                type: integer
                format: int32
                minimum: 0
                description: Restarts so far, without those for an eviction.
              runningDuration:
                type: string
                description: How long it ran, once it has stopped.
              controlledResources:
                type: object
                additionalProperties:
                  type: string
                description: Plugins and claims that have been set up for it.
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - status
                  properties:
                    status:
                      type: string
                      description: The phase.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the job entered it.
                description: The phases that it went through, latest last.
              pendingActions:
                type: array
                items:
                  type: object
                  required:
                  - action
                  - event
                  - due
                  properties:
                    action:
                      type: string
                      description: What the policy does.
                    event:
                      type: string
                      description: The event that set it off.
                    due:
                      type: string
                      format: date-time
                      description: When it is done, unless its cause has ended by then.
                    policy:
                      type: string
                      description: The event or exit code that the policy names.
                    cause:
                      type: string
                      description: What happened, for people.
                    task:
                      type: string
                      description: The task that it happened in.
                    indexes:
                      type: string
                      description: The replicas that it happened to, as ranges.
                    blameless:
                      type: boolean
                      description: Whether it follows from an eviction, so that a restart costs no retry.
                description: Policies that wait for their timeout or turn.
              lastRestart:
                type: string
                description: Why it was last restarted by a policy or a Command.
              lastCommand:
                type: string
                description: UID of the last Command that was handled, so that none acts twice.
              lastRelease:
                type: string
                description: Identifies the pods that the scheduler last gave back to be made again.
              secondsRun:
                type: integer
                format: int32
                minimum: 0
                description: Its run time over all attempts, without the current stretch.
              belowMinimumSince:
                type: string
                format: date-time
                description: When it left phase Running, if some pods have run on since. That is run time too.
              tornDown:
                type: boolean
                description: Whether it has given up its PodGroup and its plugins' objects.
              groupUnknown:
                type: boolean
                description: Whether its PodGroup was last seen in phase Unknown.
              pluginRevision:
                type: string
                description: Identifies what its plugins' objects were made for, while they exist.
              failedNodes:
                type: array
                items:
                  type: string
                description: Nodes where its pods lately failed or were refused, latest last. Others are preferred.
              evictions:
                type: object
                properties:
                  count:
                    type: integer
                    format: int32
                    minimum: 0
                    description: How many pods, over all attempts.
                  message:
                    type: string
                    description: What happened to the latest.
                  lastTime:
                    type: string
                    format: date-time
                    description: When the latest was noticed.
                  streak:
                    type: integer
                    format: int32
                    minimum: 0
                    description: Recent rounds of pods that kubelets ended or refused. Each delays the next.
                description: Its pods that ended for a cause not their own.
            description: How it is going.
