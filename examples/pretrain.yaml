# A gang of one leader and six workers, which needs 48 GPUs at once. Apply queues.yaml first.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pretrain
spec:
  queue: language
  tasks:
    - name: leader
      replicas: 1
      template:
        metadata:
          annotations:
            lahar.sh/simulated-run-time: 5s # Only the sandbox reads this.
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "5"]
              resources:
                limits: {cpu: 4, memory: 16Gi}
    - name: worker
      replicas: 6
      template:
        metadata:
          annotations:
            lahar.sh/simulated-run-time: 5s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "5"]
              resources:
                limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 8}
