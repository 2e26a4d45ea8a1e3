"""The plugins that only tell each process its place among the others: env, mpi, pytorch, tensorflow and hcclrank."""

import json

from lahar_api.job import Job
from lahar_api.meta import Json
from lahar_api.plugins import names
from lahar_api.plugins.arguments import Hcclrank, Mpi, Pytorch, Tensorflow
from lahar_operator.plugins.draft import Draft, PodChange, set_variables

_HCCL_RANK = "hccl/rankIndex"
_WAITER = "wait-for-master"
# Some builds of BusyBox have an nc without -z, and some images have no nc.
_WAIT_SCRIPT = """\
host=$1 port=$2 deadline=$$(($$(date +%s) + $3))
answers() {
  nc -z -w 2 "$host" "$port" ||
    nc -w 2 "$host" "$port" -e true ||
    timeout 2 bash -c ': >"/dev/tcp/$0/$1"' "$host" "$port"
}
until answers 2>/dev/null; do
  if [ "$$(date +%s)" -ge "$deadline" ]; then
    echo "$host:$port did not answer within $3 seconds" >&2
    exit 1
  fi
  sleep 2
done
"""  # The kubelet turns $$ into $.


def env(draft: Draft) -> None:
    set_variables(draft.all_containers, VK_TASK_INDEX=draft.index, VC_TASK_INDEX=draft.index)


def mpi(job: Job, arguments: Mpi) -> PodChange:
    workers = names.task_named(job, arguments.worker)

    def change(draft: Draft) -> None:
        if draft.task.name == arguments.master:
            if workers is None:
                return
            set_variables(draft.all_containers, MPI_HOST=",".join(names.addresses(job, workers)))
        draft.declare_port(draft.containers + draft.init_containers, "mpijob-port", arguments.port)

    return change


def pytorch(job: Job, arguments: Pytorch) -> PodChange | None:
    masters = names.task_named(job, arguments.master)
    if masters is None:
        return None
    address = names.address(job, masters, 0)
    world_size = sum(task.replicas for task in job.spec.tasks if task.name in (arguments.master, arguments.worker))
    first_ranks = _first_ranks(job, arguments)
    waiter = {
        "name": _WAITER,
        "image": arguments.wait_master_image,
        "command": [
            "sh",
            "-c",
            _WAIT_SCRIPT,
            _WAITER,
            address,
            str(arguments.port),
            str(arguments.wait_master_timeout),
        ],
    }

    def change(draft: Draft) -> None:
        draft.declare_port(draft.containers, "pytorchjob-port", arguments.port)
        set_variables(draft.containers, MASTER_ADDR=address, MASTER_PORT=arguments.port, WORLD_SIZE=world_size)
        if draft.task.name in first_ranks:
            rank = first_ranks[draft.task.name] + draft.index
            set_variables(draft.containers, RANK=rank)
            if arguments.torchrun:  # It reads none of the above, but takes the default of each flag from PET_<FLAG>.
                set_variables(draft.containers, PET_NNODES=world_size, PET_NODE_RANK=rank)
                set_variables(draft.containers, PET_MASTER_ADDR=address, PET_MASTER_PORT=arguments.port)
        waits = arguments.wait_master_enabled and draft.task.name == arguments.worker != arguments.master
        if waits and all(container.get("name") != _WAITER for container in draft.init_containers):
            draft.add_init_container(dict(waiter))

    return change


def tensorflow(job: Job, arguments: Tensorflow) -> PodChange | None:
    if [task.replicas for task in job.spec.tasks] == [1]:
        return None
    roles: dict[str, str] = {}
    cluster = {}
    for role, name in arguments.tasks_by_role.items():
        if name not in roles and (task := names.task_named(job, name)) and task.replicas:
            roles[name] = role
            cluster[role] = [f"{names.address(job, task, index)}:{arguments.port}" for index in range(task.replicas)]
    encoded_cluster = _compact(cluster)

    def change(draft: Draft) -> None:
        place = _compact({"type": roles.get(draft.task.name, draft.task.name), "index": draft.index})
        set_variables(draft.containers, TF_CONFIG=f'{{"cluster":{encoded_cluster},"task":{place}}}')

    return change


def hcclrank(job: Job, arguments: Hcclrank) -> PodChange:
    first_ranks = _first_ranks(job, arguments)

    def change(draft: Draft) -> None:
        if (draft.pod["metadata"].get("annotations") or {}).get(_HCCL_RANK):
            return
        variables = (variable for container in draft.containers for variable in container.get("env") or ())
        if rank := next((variable.get("value") for variable in variables if variable.get("name") == "RANK"), None):
            draft.annotate(_HCCL_RANK, rank)
        elif draft.task.name in first_ranks:
            draft.annotate(_HCCL_RANK, str(first_ranks[draft.task.name] + draft.index))

    return change


def _first_ranks(job: Job, arguments: Pytorch | Hcclrank) -> dict[str, int]:
    """Masters are numbered first, then workers."""
    masters = names.task_named(job, arguments.master)
    return {arguments.worker: masters.replicas if masters else 0, arguments.master: 0}


def _compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))
