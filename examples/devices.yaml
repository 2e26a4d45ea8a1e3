# GPUs by ResourceClaim, for `lahar up --dra-nodes 4`. The job would rather have H100s, but its queue may hold only eight,
# so both of its pods get A100s. `kubectl get resourceclaims -o yaml` shows the devices.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: h100
spec:
  selectors:
    - cel:
        expression: device.driver == "gpu.example.com" && device.attributes["gpu.example.com"].model == "h100"
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: a100
spec:
  selectors:
    - cel:
        expression: device.driver == "gpu.example.com" && device.attributes["gpu.example.com"].model == "a100"
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: robotics
spec:
  capability:
    deviceclass/h100: 8
    deviceclass/a100: 64
    deviceclass/gpu.example.com: 0 # The driver's own class has both models, and would be a way around the limits.
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: eight-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          firstAvailable:
            - {name: h100, deviceClassName: h100, count: 8}
            - {name: a100, deviceClassName: a100, count: 8}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: either-model
  annotations:
    lahar.sh/same-devices: "true"
spec:
  queue: robotics
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          resourceClaims:
            - {name: gpus, resourceClaimTemplateName: eight-gpus}
          containers:
            - name: main
              image: busybox
              command: [sleep, "30"]
              resources:
                limits: {cpu: 16, memory: 128Gi}
                claims: [{name: gpus}]
