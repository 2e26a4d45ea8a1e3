# The smallest gang: three pods that start together or not at all.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: hello
spec:
  tasks:
    - name: worker
      replicas: 3
      template:
        metadata:
          annotations:
            lahar.sh/simulated-run-time: 5s # Only the sandbox reads this.
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sh, -c, "echo hello && sleep 5"]
              resources:
                requests: {cpu: 100m}
