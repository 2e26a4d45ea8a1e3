"""From a command and its needs to the manifest of a Job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from lahar_api import keys
from lahar_api.durations import format_duration
from lahar_api.errors import UserError
from lahar_api.kinds import JOB
from lahar_api.limits import MAX_TASKS
from lahar_api.meta import Json
from lahar_api.plugins.names import HOSTS_FOLDER
from lahar_api.quantities import CPU, MEMORY
from lahar_api.run_times import MAX_RUN_TIME
from lahar_client.jobs.values import Mount, read_array, read_memory, read_mount, read_quantity, read_time, verbatim

GPU = "nvidia.com/gpu"
ARRAY_INDEX = "LAHAR_ARRAY_INDEX"

_WORKER = "worker"
_SHARED_MEMORY = Mount({"emptyDir": {"medium": "Memory"}}, "/dev/shm", read_only=False)
# What each framework's plugin sets, and would silently override.
_RESERVED = {
    "pytorch": (
        *("MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE"),
        *("PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_NNODES"),
    ),
    "tensorflow": ("TF_CONFIG",),
    "mpi": ("MPI_HOST",),
}
# The mounted key folder is writable by all, which sshd refuses unless StrictModes is off.
_SSHD = ["sh", "-c", "mkdir -p /run/sshd && ssh-keygen -A && exec /usr/sbin/sshd -De -o StrictModes=no"]
# Where mpirun looks for its hosts: Open MPI 4, Open MPI 5, MPICH.
_HOST_FILES = ("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile", "HYDRA_HOST_FILE")


@dataclass(frozen=True, kw_only=True)
class Submission:
    """The options of `lahar submit` and `lahar.submit`. Amounts are for each node."""

    command: Sequence[str] = ()
    image: str = ""
    name: str = ""
    queue: str = ""
    nodes: int = 1
    gpus: int = 0
    cpus: float | str = 1
    memory: str = ""
    resources: Mapping[str, int | str] = field(default_factory=dict)
    time: str | timedelta = ""
    env: Mapping[str, str] = field(default_factory=dict)
    volumes: Sequence[str] = ()
    workdir: str = ""
    framework: str = "pytorch"
    array: str = ""
    retries: int | None = None
    priority_class: str = ""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_distributed(self) -> bool:
        return self.nodes > 1 or self.framework == "mpi"


def manifest_of(wanted: Submission) -> Json:
    """Leave out what has its default, and never repeat the name, so that the Job can be kept, edited and renamed."""
    _check(wanted)
    metadata = _given(
        name=wanted.name,
        generateName="" if wanted.name else "job-",
        labels=dict(wanted.labels),
        annotations={MAX_RUN_TIME: format_duration(read_time(wanted.time))} if wanted.time and not wanted.array else {},
    )
    spec = _given(queue=wanted.queue, priorityClassName=wanted.priority_class)
    spec |= _array(wanted) if wanted.array else _restarts(wanted) | _gang(wanted)
    return {"apiVersion": JOB.api_version, "kind": JOB.name, "metadata": metadata, "spec": spec}


def _check(wanted: Submission) -> None:
    if not wanted.image:
        raise UserError("name the image to run")
    for name, words in ("command", wanted.command), ("volumes", wanted.volumes):
        if isinstance(words, str):
            raise UserError(f"{name} must be a list of strings, and not the one string {words!r}")
    for name, count, least in ("nodes", wanted.nodes, 1), ("gpus", wanted.gpus, 0), ("retries", wanted.retries or 0, 0):
        if not isinstance(count, int) or count < least:
            raise UserError(f"{name} must be a whole number of at least {least}, and is {count!r}")
    if wanted.time != "":
        read_time(wanted.time)
    if wanted.framework not in _RESERVED:
        raise UserError(f"framework {wanted.framework!r} is none of {', '.join(_RESERVED)}")
    if wanted.array and (wanted.is_distributed or wanted.retries):
        raise UserError("each index of an array is one pod that runs once; for nodes or retries, submit a job for each")
    reserved = (ARRAY_INDEX,) if wanted.array else _RESERVED[wanted.framework] if wanted.is_distributed else ()
    if taken := [name for name in wanted.env if name in reserved]:
        raise UserError(f"Lahar sets {taken[0]} for this job; leave it out of the environment")
    if twice := {CPU, MEMORY, GPU} & set(wanted.resources):
        raise UserError(f"{min(twice)} has an option of its own: cpus, memory or gpus")


def _restarts(wanted: Submission) -> Json:
    """Peers hang when one of them is lost, so a distributed job has the policy even with no retries: it ends them."""
    if not (wanted.is_distributed or wanted.retries):
        return {}
    policies = [{"events": ["PodFailed", "PodEvicted"], "action": "RestartJob"}]
    return _given(maxRetry=None if wanted.retries is None else wanted.retries + 1, policies=policies)


def _gang(wanted: Submission) -> Json:
    if wanted.framework == "mpi":
        return _mpi(wanted)
    tasks = [{"name": _WORKER, "replicas": wanted.nodes, "template": _template(wanted)}]
    if not wanted.is_distributed:
        return {"tasks": tasks}
    arguments = [f"--master={_WORKER}", "--torchrun"] if wanted.framework == "pytorch" else []
    return {"plugins": {wanted.framework: arguments, "svc": ["--publish-not-ready-addresses"]}, "tasks": tasks}


def _mpi(wanted: Submission) -> Json:
    """The command runs once, in a small launcher, which reaches the workers by ssh."""
    workers = _template(wanted)
    workers["spec"]["containers"][0] |= {"command": _SSHD, "readinessProbe": {"tcpSocket": {"port": 22}}}
    launcher = _template(wanted, *({"name": name, "value": f"{HOSTS_FOLDER}/{_WORKER}.host"} for name in _HOST_FILES))
    launcher["spec"]["containers"][0]["resources"] = {"requests": {CPU: "250m"}}
    ends_the_job = [{"event": "TaskCompleted", "action": "CompleteJob"}]
    tasks = [
        {
            "name": "launcher",
            "replicas": 1,
            "dependsOn": {"name": [_WORKER]},
            "policies": ends_the_job,
            "template": launcher,
        },
        {"name": _WORKER, "replicas": wanted.nodes, "template": workers},
    ]
    return {"plugins": {"mpi": ["--master=launcher"]}, "tasks": tasks}


def _array(wanted: Submission) -> Json:
    """Each pod starts as soon as it fits, and all have to succeed.

    Replicas are numbered from 0 without gaps. Any other array has a task for each index, which is named after it.
    """
    indexes = read_array(wanted.array)
    from_zero = indexes[-1] == len(indexes) - 1
    if not from_zero and len(indexes) > MAX_TASKS:
        raise UserError(f"an array of over {MAX_TASKS:,} indexes must run from 0 without gaps, as 0-{len(indexes) - 1}")
    label = keys.TASK_INDEX if from_zero else keys.TASK_NAME
    source = {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}
    template = _template(wanted, {"name": ARRAY_INDEX, "valueFrom": source})
    if wanted.time:
        template["spec"]["activeDeadlineSeconds"] = read_time(wanted.time)
    sizes = {_WORKER: len(indexes)} if from_zero else dict.fromkeys(map(str, indexes), 1)
    tasks = [{"name": name, "replicas": replicas, "template": template} for name, replicas in sizes.items()]
    return {"minAvailable": 1, "minSuccess": len(indexes), "tasks": tasks}


def _template(wanted: Submission, *variables: Json) -> Json:
    # Left to itself, torchrun starts one process and leaves the other GPUs idle.
    processes = {"PET_NPROC_PER_NODE": str(wanted.gpus)} if wanted.gpus and wanted.framework == "pytorch" else {}
    env = [{"name": name, "value": verbatim(value)} for name, value in {**processes, **wanted.env}.items()]
    volumes, mounts = _volumes(wanted)
    container = _given(
        name="main",
        image=wanted.image,
        command=[verbatim(word) for word in wanted.command],
        workingDir=wanted.workdir,
        env=[*env, *variables],
        resources=_resources(wanted),
        volumeMounts=mounts,
    )
    # GPU nodes often have this taint, to keep away the pods that ask for none.
    tolerations = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}] if wanted.gpus else []
    spec = _given(
        restartPolicy="Never",
        nodeSelector=dict(wanted.node_selector),
        tolerations=tolerations,
        containers=[container],
        volumes=volumes,
    )
    return {"spec": spec}


def _resources(wanted: Submission) -> Json:
    """A request defaults to its limit. CPU has no limit, which would only throttle."""
    limits = _given(**{GPU: wanted.gpus}, memory=wanted.memory and read_memory(wanted.memory))
    limits |= {name: read_quantity(name, amount) for name, amount in wanted.resources.items()}
    return _given(requests={CPU: read_quantity("cpus", wanted.cpus)}, limits=limits)


def _volumes(wanted: Submission) -> tuple[list[Json], list[Json]]:
    mounts = [read_mount(text) for text in wanted.volumes]
    # A container's own /dev/shm has 64 MiB, which is too little for NCCL and for data loaders.
    if (wanted.gpus or wanted.is_distributed) and all(mount.path != _SHARED_MEMORY.path for mount in mounts):
        mounts.append(_SHARED_MEMORY)
    sources = [mount.source for mount in mounts]
    # A pod that lists one claim as two volumes never starts.
    names = ["shm" if each is _SHARED_MEMORY.source else f"volume-{sources.index(each)}" for each in sources]
    return (
        [{"name": name, **source} for name, source in dict(zip(names, sources, strict=True)).items()],
        [_given(name=name, mountPath=m.path, readOnly=m.read_only) for name, m in zip(names, mounts, strict=True)],
    )


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
