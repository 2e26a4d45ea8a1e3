# Generated from manifests/chart by manifests/render.py. Change the chart, not this file.
# Deleting all of it deletes the CRDs, and every job with them. To keep those:
#   kubectl delete -f install.yaml -l app.kubernetes.io/name=lahar
apiVersion: v1
kind: Namespace
metadata:
  name: lahar-system
  labels:
    app.kubernetes.io/name: lahar
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: commands.bus.volcano.sh
spec:
  group: bus.volcano.sh
  scope: Namespaced
  names:
    kind: Command
    listKind: CommandList
    plural: commands
    singular: command
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: An action on a Job or a Queue. It takes effect once and is then deleted.
        type: object
        properties:
          apiVersion:
            type: string
            description: Always bus.volcano.sh/v1alpha1.
          kind:
            type: string
            description: Always Command.
          metadata:
            type: object
          action:
            type: string
            description: For a Job, such as AbortJob or ResumeJob; for a Queue, OpenQueue or CloseQueue.
          target:
            type: object
            required:
            - apiVersion
            - kind
            - name
            - uid
            properties:
              apiVersion:
                type: string
                description: API version of the object.
              kind:
                type: string
                description: Kind of the object.
              name:
                type: string
                description: Name of the object.
              uid:
                type: string
                description: UID of the object.
              controller:
                type: boolean
                description: Whether the object is the managing controller.
              blockOwnerDeletion:
                type: boolean
                description: Whether a foreground deletion of the object waits.
            description: A Job in this namespace, or a Queue.
          reason:
            type: string
            description: Why, in one word.
          message:
            type: string
            description: Why, for people.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronjobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names:
    kind: CronJob
    listKind: CronJobList
    plural: cronjobs
    singular: cronjob
    shortNames:
    - cronvcjob
    - cronvj
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: SCHEDULE
      type: string
      jsonPath: .spec.schedule
    - name: TIMEZONE
      type: string
      jsonPath: .spec.timeZone
    - name: SUSPEND
      type: boolean
      jsonPath: .spec.suspend
    - name: LAST SCHEDULE
      type: date
      jsonPath: .status.lastScheduleTime
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Makes a Job on a schedule.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
            description: Always batch.volcano.sh/v1alpha1.
          kind:
            type: string
            description: Always CronJob.
          metadata:
            type: object
          spec:
            type: object
            required:
            - schedule
            - jobTemplate
            properties:
              schedule:
                type: string
                description: Five cron fields, a word such as @daily, or @every and a duration.
              jobTemplate:
                type: object
                properties:
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Labels of each Job.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Annotations of each Job.
                      name:
                        type: string
                        description: 'Not used: a Job is named after the CronJob and its due time.'
                      namespace:
                        type: string
                        description: 'Not used: a Job is in the CronJob''s namespace.'
                      finalizers:
                        type: array
                        items:
                          type: string
                        description: Not used.
                    description: What each Job is marked with.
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
                              description: Pods that must start together, and succeed. By default its minimum partitions,
                                or all.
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
                              description: NUMA policy, passed to the pods as an annotation. The scheduler does not act on
                                it.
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
                                      description: 'hard: wait rather than pass the tier limit. soft: as close together as
                                        there is room.'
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
                        description: How close together the pods must be.
                    description: What each Job runs.
                description: The Job to make.
              timeZone:
                type: string
                description: The schedule's time zone, such as Europe/Oslo; UTC if absent.
              concurrencyPolicy:
                type: string
                enum:
                - Allow
                - Forbid
                - Replace
                description: 'While an earlier Job is unfinished: run beside it, wait for it, or delete it.'
                default: Allow
              startingDeadlineSeconds:
                type: integer
                format: int64
                minimum: 0
                description: A run that cannot start within this time is dropped.
              suspend:
                type: boolean
                description: Starts no new Jobs. Those that have started go on.
                default: false
              successfulJobsHistoryLimit:
                type: integer
                format: int32
                minimum: 0
                description: Completed Jobs to keep.
                default: 3
              failedJobsHistoryLimit:
                type: integer
                format: int32
                minimum: 0
                description: Failed and Terminated Jobs to keep.
                default: 1
            description: What to run, and when.
          status:
            type: object
            properties:
              active:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      description: API version of the object.
                    kind:
                      type: string
                      description: Kind of the object.
                    namespace:
                      type: string
                      description: Namespace of the object.
                    name:
                      type: string
                      description: Name of the object.
                    uid:
                      type: string
                      description: UID of the object.
                    resourceVersion:
                      type: string
                      description: Not used.
                    fieldPath:
                      type: string
                      description: Not used.
                description: Its unfinished Jobs.
              lastScheduleTime:
                type: string
                format: date-time
                description: When the last Job that was made was due.
              lastSuccessfulTime:
                type: string
                format: date-time
                description: When one of its Jobs last completed.
            description: What has run.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hypernodes.topology.volcano.sh
spec:
  group: topology.volcano.sh
  scope: Cluster
  names:
    kind: HyperNode
    listKind: HyperNodeList
    plural: hypernodes
    singular: hypernode
    shortNames:
    - hn
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Tier
      type: string
      jsonPath: .spec.tier
    - name: TierName
      type: string
      jsonPath: .spec.tierName
    - name: NodeCount
      type: integer
      jsonPath: .status.nodeCount
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A network domain, such as a rack or a spine. HyperNodes form trees with nodes as their leaves.
        type: object
        properties:
          apiVersion:
            type: string
            description: Always topology.volcano.sh/v1alpha1.
          kind:
            type: string
            description: Always HyperNode.
          metadata:
            type: object
          spec:
            type: object
            required:
            - tier
            properties:
              tier:
                type: integer
                format: int64
                minimum: 0
                description: 'The level in the network: lower is closer.'
              tierName:
                type: string
                maxLength: 253
                description: A name for the tier, which highestTierName refers to.
              members:
                type: array
                items:
                  type: object
                  required:
                  - type
                  properties:
                    type:
                      type: string
                      enum:
                      - HyperNode
                      - Node
                      description: The kind of member.
                    selector:
                      type: object
                      properties:
                        exactMatch:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: Name of the node or HyperNode.
                          description: One member, by name.
                        regexMatch:
                          type: object
                          properties:
                            pattern:
                              type: string
                              description: An RE2 pattern, matched anywhere in a node's name.
                          description: Nodes, by a pattern on their names.
                        labelMatch:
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
                          description: Nodes, by their labels. Empty matches none.
                      description: Exactly one way to choose members.
                description: The nodes and HyperNodes directly below.
            description: Its tier and members.
          status:
            type: object
            properties:
              nodeCount:
                type: integer
                format: int64
                description: Nodes that exist in its subtree.
                minimum: 0
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                      description: What is reported.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: The cause, for programs.
                    message:
                      type: string
                      description: The cause, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      minimum: 0
                      description: The generation that it was found for.
                description: Ready is False while it is part of a broken tree.
            description: What the scheduler has found.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobflows.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names:
    kind: JobFlow
    listKind: JobFlowList
    plural: jobflows
    singular: jobflow
    shortNames:
    - jf
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.state.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.state.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Jobs that are made from JobTemplates, each once those that it depends on have completed.
        type: object
        properties:
          apiVersion:
            type: string
            description: Always flow.volcano.sh/v1alpha1.
          kind:
            type: string
            description: Always JobFlow.
          metadata:
            type: object
          spec:
            type: object
            properties:
              flows:
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      minLength: 1
                      description: Name of the step, and of its JobTemplate in this namespace.
                    dependsOn:
                      type: object
                      properties:
                        targets:
                          type: array
                          items:
                            type: string
                          description: Steps whose Jobs must complete first.
                        probe:
                          type: object
                          properties:
                            taskStatusList:
                              type: array
                              items:
                                type: object
                                properties:
                                  taskName:
                                    type: string
                                    description: A task of one of the targets.
                                  phase:
                                    type: string
                                    description: 'Running: its minAvailable pods have started. Succeeded or Completed: all
                                      succeeded.'
                              description: 'A target with such a task need not complete: the task must reach the phase.'
                            httpGetList:
                              type: array
                              items:
                                type: object
                                properties:
                                  taskName:
                                    type: string
                                    description: A task of one of the targets.
                                  path:
                                    type: string
                                    description: The path.
                                  port:
                                    type: integer
                                    format: int64
                                    minimum: 0
                                    maximum: 65535
                                    description: The port.
                                  httpHeader:
                                    type: object
                                    required:
                                    - name
                                    - value
                                    properties:
                                      name:
                                        type: string
                                        description: Name of the header.
                                      value:
                                        type: string
                                        description: Value of the header.
                                    description: A header to send.
                              description: 'Ignored: Lahar does not connect to pods.'
                            tcpSocketList:
                              type: array
                              items:
                                type: object
                                required:
                                - port
                                properties:
                                  port:
                                    type: integer
                                    format: int64
                                    minimum: 0
                                    maximum: 65535
                                    description: The port.
                                  taskName:
                                    type: string
                                    description: A task of one of the targets.
                              description: 'Ignored: Lahar does not connect to pods.'
                          description: Lets the step start before its targets complete.
                      description: What it waits for.
                    patch:
                      type: object
                      properties:
                        jobSpec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Part of a Job's spec. Tasks and containers are merged by name.
                      description: How its Job differs from the template.
                description: The steps. Each makes one Job.
              jobRetainPolicy:
                type: string
                enum:
                - delete
                - retain
                description: 'delete: remove the Jobs once the flow has succeeded. retain by default.'
            description: What to run.
          status:
            type: object
            properties:
              state:
                type: object
                properties:
                  phase:
                    type: string
                    description: Pending, Running, Succeed or Failed.
                  reason:
                    type: string
                    description: What holds it up or made it fail, for programs.
                  message:
                    type: string
                    description: What holds it up or made it fail, for people.
                description: The current phase.
              pendingJobs:
                type: array
                items:
                  type: string
                description: Pending Jobs.
              runningJobs:
                type: array
                items:
                  type: string
                description: Running Jobs.
              completedJobs:
                type: array
                items:
                  type: string
                description: Completed Jobs, even if they are gone.
              failedJobs:
                type: array
                items:
                  type: string
                description: Failed Jobs, even if they are gone.
              terminatedJobs:
                type: array
                items:
                  type: string
                description: Terminated Jobs, even if they are gone.
              unKnowJobs:
                type: array
                items:
                  type: string
                description: Jobs with no phase yet, or Restarting, Aborting or Aborted.
              conditions:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    phase:
                      type: string
                      description: The Job's phase.
                    createTime:
                      type: string
                      format: date-time
                      description: When the Job was made.
                    runningDuration:
                      type: string
                      description: How long it ran, once it has stopped.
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
                description: The state of each Job, by name.
              jobStatusList:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Name of the Job.
                    state:
                      type: string
                      description: Its phase.
                    startTimestamp:
                      type: string
                      format: date-time
                      description: When it was made.
                    endTimestamp:
                      type: string
                      format: date-time
                      description: When it stopped.
                    restartCount:
                      type: integer
                      format: int32
                      description: Its restarts so far.
                    runningHistories:
                      type: array
                      items:
                        type: object
                        properties:
                          state:
                            type: string
                            description: The phase.
                          startTimestamp:
                            type: string
                            format: date-time
                            description: When the Job entered it.
                          endTimestamp:
                            type: string
                            format: date-time
                            description: When the Job left it.
                      description: Its latest phases, oldest first.
                description: The course of each Job.
            description: How it is going, and the record of finished steps.
---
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
---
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
---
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
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.lahar.sh
spec:
  group: lahar.sh
  scope: Cluster
  names:
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: PHASE
      type: string
      jsonPath: .status.phase
    - name: START
      type: string
      jsonPath: .spec.start
    - name: DURATION
      type: string
      jsonPath: .spec.duration
    - name: QUEUES
      type: string
      jsonPath: .spec.queues
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: NODES
      type: string
      jsonPath: .status.nodes
      priority: 1
    - name: MESSAGE
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'Nodes that are set aside for a time: a booking for some queues or, without queues, a maintenance window.'
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
            description: Always lahar.sh/v1alpha1.
          kind:
            type: string
            description: Always Reservation.
          metadata:
            type: object
          spec:
            type: object
            required:
            - start
            - duration
            properties:
              start:
                type: string
                format: date-time
                description: When it begins, such as 2030-01-18T08:00:00+01:00.
              duration:
                type: string
                description: How long it lasts, such as 4h.
              nodeSelector:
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
                description: The nodes that it may have. Empty selects all.
                x-kubernetes-preserve-unknown-fields: true
              nodeCount:
                type: integer
                format: int32
                minimum: 1
                description: How many of the selected nodes it has. By default, all.
              queues:
                type: array
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: Whose jobs may use the nodes, with the queues below. None means maintenance.
              evict:
                type: boolean
                description: Whether other queues' pods are evicted at the start.
                default: true
              drainPeriod:
                type: string
                description: How long before the start its nodes stop taking jobs with no run time.
                default: 12h
            description: When, which nodes, and for whom.
          status:
            type: object
            properties:
              phase:
                type: string
                enum:
                - Active
                - Completed
                - Pending
                description: Pending before the start, then Active, then Completed.
              nodes:
                type: array
                items:
                  type: string
                description: The nodes that it has, by name.
              message:
                type: string
                description: Why it has fewer nodes than it asks for, if it does.
            description: What the scheduler has found.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: lahar
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
description: For Lahar's own pods. They are the first to get free room, but evict no job for it.
value: 1000000000 # The highest that Kubernetes allows, outside its own two classes.
preemptionPolicy: Never
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lahar-operator
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: lahar
      app.kubernetes.io/component: operator
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lahar-webhooks
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: lahar
      app.kubernetes.io/component: webhooks
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lahar-operator
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lahar-webhooks
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
---
# The webhooks keep their certificate here.
apiVersion: v1
kind: Secret
metadata:
  name: lahar-webhooks-tls
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lahar
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
data:
  scheduler.yaml: |
    actions: enqueue, allocate, backfill
    tiers:
      - plugins:
          - name: priority
          - {name: gang, enablePreemptable: false}
          - name: conformance
      - plugins:
          - name: overcommit
          - {name: drf, enablePreemptable: false}
          - name: predicates
          - name: proportion
          - name: nodeorder
          - name: binpack
          - name: reservation
  discovery.yaml: ""
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-operator
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
rules:
  # Its own kinds.
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status, cronjobs/status]
    verbs: [patch]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [get, list, watch]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows/status, jobtemplates/status]
    verbs: [patch]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [get, list, watch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues/status]
    verbs: [patch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes/status]
    verbs: [patch]
  - apiGroups: [lahar.sh]
    resources: [reservations]
    verbs: [get, list, watch]
  - apiGroups: [lahar.sh]
    resources: [reservations/status]
    verbs: [patch]
  # Making, placing and evicting pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # Claims of jobs, and volumes that bind once a pod has its node.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, patch]
  # What job plugins make. These are read by name, and never listed.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, delete]
  # Some clusters ask this of whoever sets blockOwnerDeletion, and a PodGroup's owner can be of any kind.
  - apiGroups: ["*"]
    resources: ["*/finalizers"]
    verbs: [update]
  # The owners of pods that get a PodGroup.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  # What placement depends on.
  - apiGroups: [""]
    resources: [nodes, namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities]
    verbs: [list, watch]
  # Direct start gives way to whatever checks binds.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingwebhookconfigurations
    verbs: [list, watch]
  # Dynamic resource allocation. Newer versions of Kubernetes ask for `binding` as well as `status`.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-edit
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: users
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs, cronjobs]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-view
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: users
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [get, list, watch]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-cluster-admin
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: users
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [lahar.sh]
    resources: [reservations]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-cluster-view
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: users
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [get, list, watch]
  - apiGroups: [lahar.sh]
    resources: [reservations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lahar-webhooks
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list]
  # A queue with unfinished work cannot be deleted.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [flow.volcano.sh]
    resources: [jobtemplates]
    verbs: [list]
  # A Job that a CronJob or JobFlow makes has its submitter.
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows]
    verbs: [get]
  # A Job can move to another queue only while none of its pods is placed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Whether a Reservation can be met beside the others.
  - apiGroups: [lahar.sh]
    resources: [reservations]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # To warn of one that does not exist, and to apply a queue's highest priority.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  # Only as dry runs, which check the templates of a job.
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create]
  # Whether the author of a Command may change its target, and whether a request is the operator's.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [lahar]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lahar-operator
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lahar-operator}
subjects:
  - {kind: ServiceAccount, name: lahar-operator, namespace: "lahar-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lahar-webhooks
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lahar-webhooks}
subjects:
  - {kind: ServiceAccount, name: lahar-webhooks, namespace: "lahar-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lahar-operator
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lahar]
    verbs: [get, patch]
  # The accounts.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lahar-accounts-view
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: users
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lahar-webhooks
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [lahar-webhooks-tls]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lahar-operator
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lahar-operator}
subjects:
  - {kind: ServiceAccount, name: lahar-operator, namespace: "lahar-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lahar-webhooks
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lahar-webhooks}
subjects:
  - {kind: ServiceAccount, name: lahar-webhooks, namespace: "lahar-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: lahar-webhooks
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
spec:
  selector:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
  ports:
    - {name: https, port: 443, targetPort: admission}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lahar-operator
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  strategy:
    # On a full cluster, a new pod needs the room of an old one. The percentage rounds down, so one replica always serves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 50%}
  selector:
    matchLabels:
      app.kubernetes.io/name: lahar
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lahar
        app.kubernetes.io/component: operator
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: lahar-operator
      priorityClassName: "lahar"
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lahar
              app.kubernetes.io/component: operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "lahar:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --only=operator
            - --listen=*
            - --log-format=text
            - "--scheduler-name=volcano"
            - --scheduler-conf=/etc/lahar/scheduler.yaml
            - --discovery-conf=/etc/lahar/discovery.yaml
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: configuration, mountPath: /etc/lahar, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: configuration
          configMap: {name: lahar}
        # The certificate's key passes through here, and so never reaches a disk.
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lahar-webhooks
  namespace: "lahar-system"
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
spec:
  replicas: 2
  strategy:
    # On a full cluster, a new pod needs the room of an old one. The percentage rounds down, so one replica always serves.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 50%}
  selector:
    matchLabels:
      app.kubernetes.io/name: lahar
      app.kubernetes.io/component: webhooks
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lahar
        app.kubernetes.io/component: webhooks
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: lahar-webhooks
      priorityClassName: "lahar"
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lahar
              app.kubernetes.io/component: webhooks
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhooks
          image: "lahar:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --only=webhooks
            - --listen=*
            - --log-format=text
            - "--scheduler-name=volcano"
          ports:
            - {name: http, containerPort: 8080}
            - {name: admission, containerPort: 8443}
          # It goes on answering until the Service has stopped sending it reviews.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: configuration, mountPath: /etc/lahar, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: configuration
          configMap: {name: lahar}
        # The certificate's key passes through here, and so never reaches a disk.
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
---
# The webhooks fill this in. It is made here so that uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: lahar
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
---
# The webhooks fill this in. It is made here so that uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: lahar
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
---
# Kubernetes gives this priority level only to the Leases of kube-system. Without it, a renewal would queue behind the
# operator's own writes, and a busy leader could lose its Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lahar-leader-election
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: operator
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 210
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: lahar-operator, namespace: "lahar-system"}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["lahar-system"]
          verbs: [get, create, patch]
---
# A request keeps its seat in the API server while the webhooks review it. If their own requests had to wait for a seat
# of the same priority level, a burst of jobs from service accounts could take every seat and wait for itself.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lahar-webhooks
  labels:
    app.kubernetes.io/name: lahar
    app.kubernetes.io/component: webhooks
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: lahar-webhooks, namespace: "lahar-system"}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          namespaces: ["*"]
          clusterScope: true
          verbs: ["*"]
