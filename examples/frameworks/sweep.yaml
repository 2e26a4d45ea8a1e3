# A hyperparameter sweep: each pod picks its trial by its index. The trials are independent, so one is enough to start.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sweep
spec:
  minAvailable: 1
  plugins:
    env: []
  tasks:
    - name: trial
      replicas: 4
      minAvailable: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: trial
              image: python:3.13-slim
              command:
                - python
                - -c
                - |
                  import os

                  rate = [0.3, 0.1, 0.03, 0.01][int(os.environ["VC_TASK_INDEX"])]
                  x = 5.0
                  for _ in range(100):
                      x -= rate * 2 * x
                  print(f"learning rate {rate}: loss {x * x:.3g}")
              resources:
                requests: {cpu: 500m, memory: 128Mi}
