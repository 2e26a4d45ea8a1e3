# Three nodes, and two jobs of one namespace, for `lahar simulate`.
apiVersion: v1
kind: Node
metadata:
  name: gpu-0
  labels: {example.com/link: degraded}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {example.com/link: healthy}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels: {example.com/link: healthy}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: first
  namespace: vision
spec:
  runningEstimate: 2h
  tasks:
    - name: worker
      replicas: 1
      template:
        spec:
          containers:
            - name: main
              image: trainer
              resources:
                limits: {nvidia.com/gpu: 8}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: second
  namespace: vision
spec:
  runningEstimate: 2h
  tasks:
    - name: worker
      replicas: 1
      template:
        spec:
          containers:
            - name: main
              image: trainer
              resources:
                limits: {nvidia.com/gpu: 8}
