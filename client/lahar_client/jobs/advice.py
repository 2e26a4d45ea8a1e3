"""What someone who submits a job should hear, beyond the cluster's own answer."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing, suppress

from lahar_api.job import Job
from lahar_api.kinds import JOB, NODE
from lahar_api.node import Node
from lahar_api.quantities import CPU, MEMORY, Amounts, parse_amounts, raise_to
from lahar_api.requests import requests_in, template_usage
from lahar_api.wording import some_of
from lahar_client.connection import Connection, in_words
from lahar_client.jobs.submission import GPU
from lahar_kube.errors import ApiError
from lahar_scheduler.causes import quantity

# Other resources, such as those of shared cards, need not show in a node's `allocatable`.
_COMPARED = (GPU, CPU, MEMORY)
_NODES_AT_ONCE, _MOST_NODES = 50, 1000


def with_remedy(error: ApiError, namespace: str) -> str:
    """Word the refusal to create something in that namespace."""
    details = error.details
    if (error.reason, details.get("group"), details.get("kind")) != ("AlreadyExists", JOB.group, JOB.plural):
        return in_words(error)
    name = details["name"]
    if error.message.startswith("object is being deleted"):
        return f"job {name} already exists, and is being deleted; try again once it is gone, or choose another name"
    return (
        f"job {name} already exists, and keeps its name even after it ends;"
        f" choose another name, or first: lahar delete {name} -n {namespace}"
    )


def endless_pods(job: Job) -> str:
    """Under Kubernetes' default restartPolicy, a training that has finished starts again, and keeps its GPUs."""
    tasks = [task.name for task in job.spec.tasks if not (task.template.get("spec") or {}).get("restartPolicy")]
    if not tasks:
        return ""
    return (
        f"job {job.metadata.name} sets no restartPolicy for {some_of(tasks)}, so those pods restart even after they"
        " succeed, and never finish; set it to Never, or to Always if you mean that"
    )


async def warn_of_oversized_pods(connection: Connection, jobs: Sequence[Job]) -> None:
    """Read nodes only until the pods are seen to fit. Say nothing if they cannot all be read, or are too many."""
    nodes: list[Node] = []
    with suppress(ApiError):
        async with aclosing(connection.client.pages(NODE, size=_NODES_AT_ONCE)) as pages:
            async for page in pages:
                nodes += (each for each in page.objects if isinstance(each, Node))
                if not any(oversized_pods(jobs, nodes)) or (page.next_page and len(nodes) >= _MOST_NODES):
                    return
        for warning in oversized_pods(jobs, nodes):
            connection.warn(warning)


def oversized_pods(jobs: Sequence[Job], nodes: Sequence[Node]) -> Iterator[str]:
    """Yield at most one warning for each job. A cluster with no nodes is taken to be scaled to zero."""
    most: Amounts = {}
    for node in nodes:
        raise_to(most, parse_amounts(node.status.allocatable))
    for job in jobs if nodes else ():
        asked: Amounts = {}
        for task in job.spec.tasks:
            raise_to(asked, requests_in({**template_usage(task.template)}) if task.replicas else {})
        if resource := next((each for each in _COMPARED if asked.get(each, 0) > most.get(each, 0)), None):
            offer = f"more than {quantity(resource, most[resource])}" if most.get(resource) else "any"
            yield (
                f"a pod of job {job.metadata.name} asks for {quantity(resource, asked[resource])}, and no node has"
                f" {offer}; it waits until such a node is added, so ask for less in each pod"
            )
