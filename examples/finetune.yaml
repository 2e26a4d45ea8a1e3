# Holds 24 GPUs for ten minutes. Apply queues.yaml first.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: finetune
spec:
  queue: vision
  tasks:
    - name: worker
      replicas: 3
      template:
        metadata:
          annotations:
            lahar.sh/simulated-run-time: 10m # Only the sandbox reads this.
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 8}
