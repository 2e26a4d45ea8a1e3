# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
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
