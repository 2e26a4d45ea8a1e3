# A launcher runs one MPI rank on each worker, over ssh. It starts once their sshd answers, and the job ends with it.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: mpi
spec:
  plugins:
    mpi: ["--master=launcher"]
  tasks:
    - name: launcher
      replicas: 1
      dependsOn:
        name: [worker]
      policies:
        - event: TaskCompleted
          action: CompleteJob
        - event: PodFailed
          action: RestartJob
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: launcher
              image: registry.example.com/openmpi:5 # Any image with Open MPI and OpenSSH.
              command: [mpirun, --allow-run-as-root, --host, $(MPI_HOST), -n, $(VC_WORKER_NUM), hostname]
              resources:
                requests: {cpu: 250m, memory: 256Mi}
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: worker
              image: registry.example.com/openmpi:5
              # The mounted key folder is writable by all, which sshd refuses unless StrictModes is off.
              command: [sh, -c, "mkdir -p /run/sshd && ssh-keygen -A && exec /usr/sbin/sshd -De -o StrictModes=no"]
              readinessProbe:
                tcpSocket: {port: 22}
              resources:
                requests: {cpu: 1, memory: 1Gi}
