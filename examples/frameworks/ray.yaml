# A Ray cluster that lasts until its driver has finished. It starts with one worker and takes up to three.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ray
spec:
  plugins:
    ray: []
  tasks:
    - name: head
      replicas: 1
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: head
              image: rayproject/ray:2.49.0
              readinessProbe:
                tcpSocket: {port: 10001}
              resources:
                requests: {cpu: 1, memory: 2Gi}
    - name: worker
      replicas: 3
      minAvailable: 1
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: worker
              image: rayproject/ray:2.49.0
              resources:
                requests: {cpu: 1, memory: 2Gi}
    - name: driver
      replicas: 1
      dependsOn:
        name: [head]
      policies:
        - event: TaskCompleted
          action: CompleteJob
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: driver
              image: rayproject/ray:2.49.0
              command:
                - python
                - -c
                - |
                  import ray

                  ray.init("ray://ray-head-svc:10001")
                  square = ray.remote(lambda number: number * number)
                  print(sum(ray.get([square.remote(number) for number in range(1000)])))
              resources:
                requests: {cpu: 250m, memory: 512Mi}
