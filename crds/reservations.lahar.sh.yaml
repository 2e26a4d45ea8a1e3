# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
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
