# PyTorch on Ascend NPUs. Each pod's RANK also becomes its annotation hccl/rankIndex, from which the rank table is built.
# The sandbox has no NPUs, so their limit is commented out.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: hccl
spec:
  plugins:
    pytorch: []
    hcclrank: []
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
              image: registry.example.com/torch-npu:2.6 # Any image with torch_npu.
              command:
                - python
                - -c
                - |
                  import torch
                  import torch.distributed as dist
                  import torch_npu

                  dist.init_process_group("hccl")
                  total = torch.ones(1).npu()
                  dist.all_reduce(total)
                  print(f"rank {dist.get_rank()} reached {total.item():.0f} processes")
              resources:
                requests: {cpu: 1, memory: 4Gi}
                # limits: {huawei.com/Ascend910: 1}
    - name: worker
      replicas: 2
      template: *trainer
