# Data-parallel training on four GPUs. If one process is lost the others would hang, so the whole job restarts.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pytorch
spec:
  plugins:
    pytorch: ["--port=29500", "--wait-master-enabled"]
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: master
      replicas: 1
      template: &trainer
        spec:
          restartPolicy: Never
          containers:
            - name: trainer
              image: pytorch/pytorch:2.7.1-cuda12.6-cudnn9-runtime
              command:
                - python
                - -c
                - |
                  import torch
                  import torch.distributed as dist

                  dist.init_process_group("nccl")  # Reads MASTER_ADDR, MASTER_PORT, RANK and WORLD_SIZE.
                  model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 1).cuda())
                  optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
                  for step in range(500):
                      batch = torch.randn(256, 32, device="cuda")
                      loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
                      optimizer.zero_grad()
                      loss.backward()
                      optimizer.step()
                  print(f"rank {dist.get_rank()}: loss {loss.item():.3g}")
                  dist.destroy_process_group()
              resources:
                requests: {cpu: 1, memory: 4Gi}
                limits: {nvidia.com/gpu: 1}
              volumeMounts:
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: shared-memory
              emptyDir: {medium: Memory}
    - name: worker
      replicas: 3
      template: *trainer
