# Fails in each attempt, to show a restart and how a job says why it failed.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: failing
spec:
  maxRetry: 2
  policies:
    - {event: PodFailed, action: RestartJob}
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations: # Only the sandbox reads these.
            lahar.sh/simulated-run-time: 1s
            lahar.sh/simulated-exit-code: "3"
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sh, -c, "sleep 1; exit 3"]
              resources:
                requests: {cpu: 100m}
