# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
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
