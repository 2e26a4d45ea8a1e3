# A PyTorch training on two CPU pods that outlives the loss of either: the job restarts, and resumes from its checkpoint.
# It needs real nodes and a default StorageClass. Watch it with `lahar logs -f resumable`, and delete a pod meanwhile.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: resumable-checkpoints
spec:
  accessModes: [ReadWriteOnce] # Only the master mounts it.
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: resumable-program
data:
  train.py: |
    import signal
    import sys
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist
    from torch import nn

    STEPS, CHECKPOINT = 400, Path("/checkpoints/latest.pt")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # A container's first process would ignore it.
    torch.set_num_threads(1)
    dist.init_process_group("gloo")  # Reads MASTER_ADDR, MASTER_PORT, RANK and WORLD_SIZE.
    rank, world = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)

    shared = [torch.load(CHECKPOINT) if rank == 0 and CHECKPOINT.exists() else None]
    dist.broadcast_object_list(shared)
    done = 0
    if saved := shared[0]:
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["step"]
    print(f"rank {rank} of {world} " + (f"resumes after step {done}" if done else "starts afresh"))

    parallel = nn.parallel.DistributedDataParallel(model)
    for step in range(done + 1, STEPS + 1):
        torch.manual_seed(step * world + rank)  # Each rank has data of its own.
        batch = torch.randn(256, 4)
        loss = nn.functional.mse_loss(parallel(batch), batch.sin().sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        time.sleep(0.05)  # So that there is time to interrupt it.
        if rank == 0 and step % 20 == 0:
            # Renaming is atomic, so a process that is killed leaves no half checkpoint.
            draft = CHECKPOINT.with_suffix(".draft")
            torch.save({"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, draft)
            draft.replace(CHECKPOINT)
        if step == done + 1 or step % 20 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

    print(f"rank {rank} ends with weights that sum to {sum(each.sum().item() for each in model.parameters()):.6f}")
    dist.destroy_process_group()
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: resumable
spec:
  plugins:
    pytorch: ["--wait-master-enabled"]
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: master
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 10
          containers:
            - name: trainer
              image: &image pytorch/pytorch:2.7.1-cuda12.6-cudnn9-runtime
              command: &command [python, -u, /program/train.py]
              resources: &resources
                requests: {cpu: 250m, memory: 512Mi}
              volumeMounts:
                - {name: program, mountPath: /program}
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - {name: program, configMap: {name: resumable-program}}
            - {name: checkpoints, persistentVolumeClaim: {claimName: resumable-checkpoints}}
    - name: worker
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 10
          containers:
            - name: trainer
              image: *image
              command: *command
              resources: *resources
              volumeMounts:
                - {name: program, mountPath: /program}
          volumes:
            - {name: program, configMap: {name: resumable-program}}
