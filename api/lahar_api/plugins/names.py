"""The names that plugins give to objects, and the addresses of replicas."""

from lahar_api.job import Job, Task
from lahar_api.meta import Json
from lahar_api.replicas import pod_name

HOSTS_FOLDER = "/etc/volcano"


def hosts_name(job: Job) -> str:
    """Of the `svc` plugin's ConfigMap and volume."""
    return f"{job.metadata.name}-svc"


def keys_name(job: Job) -> str:
    """Of the `ssh` plugin's Secret and volume."""
    return f"{job.metadata.name}-ssh"


def head_service_name(job: Job) -> str:
    return f"{job.metadata.name}-head-svc"


def task_named(job: Job, name: str) -> Task | None:
    return next((task for task in job.spec.tasks if task.name == name), None)


def hostname(job: Job, task: Task, index: int) -> str:
    return str(_pod_spec(task).get("hostname") or pod_name(job.metadata.name, task.name, index))


def address(job: Job, task: Task, index: int) -> str:
    return f"{hostname(job, task, index)}.{_pod_spec(task).get('subdomain') or job.metadata.name}"


def address_count(task: Task) -> int:
    """Replicas of a template with a fixed hostname share one address."""
    return min(task.replicas, 1) if _pod_spec(task).get("hostname") else task.replicas


def addresses(job: Job, task: Task) -> list[str]:
    return [address(job, task, index) for index in range(address_count(task))]


def _pod_spec(task: Task) -> Json:
    spec = task.template.get("spec")
    return spec if isinstance(spec, dict) else {}
