# Wrong twice: `research` is not a leaf of the tree in queues.yaml, and the job needs more pods than it has.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: refused
spec:
  queue: research
  minAvailable: 4
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
