# Evaluates the latest model at half past two each night, Oslo time, and never twice at once.
apiVersion: batch.volcano.sh/v1alpha1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Oslo
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 14400 # After half past six the GPUs are for people.
  jobTemplate:
    spec:
      tasks:
        - name: evaluate
          replicas: 2
          template:
            metadata:
              annotations:
                lahar.sh/simulated-run-time: 2s # Only the sandbox reads this.
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox
                  command: [echo, evaluated]
                  resources:
                    requests: {cpu: 100m}
