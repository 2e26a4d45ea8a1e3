"""`ray`: starts a head and its workers, and gives the head a Service."""

import shlex

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.kinds import NETWORK_POLICY, SERVICE
from lahar_api.plugins import names
from lahar_api.plugins.arguments import Ray
from lahar_operator.plugins.draft import Draft, PodChange
from lahar_operator.plugins.shared import SharedObject, job_selector


def pods(job: Job, arguments: Ray) -> PodChange | None:
    head = names.task_named(job, arguments.head)
    if head is None:
        return None
    start_head = (
        f"ray start --head --block --dashboard-host=0.0.0.0 --port={arguments.port} "
        f"--dashboard-port={arguments.dashboard_port} --ray-client-server-port={arguments.client_port}"
    )
    start_worker = f"ray start --block --address={shlex.quote(names.address(job, head, 0))}:{arguments.port}"

    def change(draft: Draft) -> None:
        for container in draft.containers:
            place = (draft.task.name, container.get("name"))
            if place == (arguments.head, arguments.head_container):
                container["command"] = ["sh", "-c", start_head]
                for name, number in _ports(arguments).items():
                    draft.declare_port([container], name, number)
            elif place == (arguments.worker, arguments.worker_container):
                container["command"] = ["sh", "-c", start_worker]

    return change


def objects(job: Job, arguments: Ray, *, is_isolated: bool) -> list[SharedObject]:
    """`is_isolated`: the `svc` plugin's NetworkPolicy keeps out all clients, so a second one lets some in."""
    name = names.head_service_name(job)
    selector = job_selector(job) | {keys.TASK_NAME: arguments.head}
    ports = _ports(arguments)
    service = {
        "type": "ClusterIP",
        "selector": selector,
        "ports": [{"name": each, "protocol": "TCP", "port": port, "targetPort": port} for each, port in ports.items()],
    }
    # Ray runs the code of whoever reaches these ports, so they open to the job's namespace and no further.
    rule = {"from": [{"podSelector": {}}], "ports": [{"protocol": "TCP", "port": port} for port in ports.values()]}
    policy = {"podSelector": {"matchLabels": selector}, "policyTypes": ["Ingress"], "ingress": [rule]}
    shared = [SharedObject(job, SERVICE, name, lambda: {"spec": service})]
    if is_isolated:
        shared.append(SharedObject(job, NETWORK_POLICY, name, lambda: {"spec": policy}))
    return shared


def _ports(arguments: Ray) -> dict[str, int]:
    return {"gcs": arguments.port, "dashboard": arguments.dashboard_port, "client-server": arguments.client_port}
