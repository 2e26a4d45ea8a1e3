"""`svc`: a DNS name for each pod, and the list of those names as files and variables."""

from lahar_api.job import Job, Task
from lahar_api.kinds import CONFIG_MAP, NETWORK_POLICY, SERVICE
from lahar_api.meta import Json
from lahar_api.plugins import names
from lahar_api.plugins.arguments import Svc
from lahar_operator.plugins.draft import Draft, PodChange, append
from lahar_operator.plugins.shared import SharedObject, job_selector


def pods(job: Job, arguments: Svc) -> PodChange:
    name = names.hosts_name(job)
    volume = {"name": name, "configMap": {"name": name}}
    mount = {"name": name, "mountPath": names.HOSTS_FOLDER}
    variables = [
        {"name": key, "valueFrom": {"configMapKeyRef": {"name": name, "key": key}}}
        for task in job.spec.tasks
        for key in _variable_names(task)
    ]

    def change(draft: Draft) -> None:
        draft.spec["hostname"] = names.hostname(job, draft.task, draft.index)
        draft.spec["subdomain"] = draft.spec.get("subdomain") or job.metadata.name
        draft.mount(volume, mount)
        if arguments.inject_hosts_env:
            for container in draft.all_containers:
                append(container, "env", variables)

    return change


def objects(job: Job, arguments: Svc) -> list[SharedObject]:
    selector = job_selector(job)
    service: Json = {"clusterIP": "None", "selector": selector}
    if arguments.publish_not_ready_addresses:
        service["publishNotReadyAddresses"] = True
    own_pods = {"podSelector": {"matchLabels": selector}}
    policy = own_pods | {"policyTypes": ["Ingress"], "ingress": [{"from": [own_pods]}]}
    shared = [
        SharedObject(job, SERVICE, job.metadata.name, lambda: {"spec": service}),
        SharedObject(job, CONFIG_MAP, names.hosts_name(job), lambda: _host_lists(job), lambda: _host_lists(job)),
    ]
    if not arguments.disable_network_policy:
        shared.append(SharedObject(job, NETWORK_POLICY, job.metadata.name, lambda: {"spec": policy}))
    return shared


def _host_lists(job: Job) -> Json:
    data = {}
    for task in job.spec.tasks:
        addresses = names.addresses(job, task)
        hosts, count = _variable_names(task)
        data[f"{task.name.replace('-', '_')}.host"] = "\n".join(addresses)
        data[hosts] = ",".join(addresses)
        data[count] = str(len(addresses))
    return {"data": data}


def _variable_names(task: Task) -> tuple[str, str]:
    name = task.name.replace("-", "_").upper()
    return f"VC_{name}_HOSTS", f"VC_{name}_NUM"
