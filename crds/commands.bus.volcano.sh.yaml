# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.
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
