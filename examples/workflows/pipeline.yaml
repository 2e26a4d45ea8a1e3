# Prepares the data, and then trains on it with more workers and epochs than the template has.
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: prepare
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations:
            lahar.sh/simulated-run-time: 1s # Only the sandbox reads this.
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sh, -c, "echo prepared"]
              resources:
                requests: {cpu: 100m}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: train
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            lahar.sh/simulated-run-time: 1s # Only the sandbox reads this.
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sh, -c, "echo trained for $EPOCHS epochs"]
              env:
                - {name: EPOCHS, value: "1"}
              resources:
                requests: {cpu: 100m}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobFlow
metadata:
  name: pipeline
spec:
  flows:
    - name: prepare
    - name: train
      dependsOn:
        targets: [prepare]
      patch:
        jobSpec:
          tasks:
            - name: worker
              replicas: 4
              template:
                spec:
                  containers:
                    - name: main
                      env:
                        - {name: EPOCHS, value: "20"}
