# For `lahar plan --snapshot examples/snapshot.json`. The first job leaves no node empty, and is moved for the second.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sweep
  annotations:
    lahar.sh/movable: "true"
spec:
  tasks:
    - name: trial
      replicas: 5
      template:
        spec:
          restartPolicy: Never
          affinity:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector: {matchLabels: {volcano.sh/job-name: sweep}}
          containers:
            - name: main
              image: my-trainer
              resources:
                limits: {nvidia.com/gpu: 1}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: my-trainer
              resources:
                limits: {nvidia.com/gpu: 8}
