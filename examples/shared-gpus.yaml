# Six servers that share two cards, three to a card. Start the sandbox with `lahar up --shared-gpu-nodes=1`.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: serve
spec:
  tasks:
    - name: model
      replicas: 6
      template:
        metadata:
          annotations:
            nvidia.com/use-gputype: L4
            lahar.sh/simulated-run-time: 5m # Only the sandbox reads this.
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "300"]
              resources:
                requests: {cpu: "1"}
                limits:
                  volcano.sh/vgpu-number: 1 # Cards.
                  volcano.sh/vgpu-memory: 8000 # MiB of each.
                  volcano.sh/vgpu-cores: 30 # Per cent of each.
