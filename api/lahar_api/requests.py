"""What a pod takes from a node, and from a ResourceQuota."""

from collections.abc import Callable, Mapping

from lahar_api.meta import Json
from lahar_api.pod import Container, ContainerStatus, Pod, PodSpec, PodStatus, pod_from_template
from lahar_api.quantities import CPU, MEMORY, PODS, Amounts, add_to, parse_amounts, raise_to
from lahar_api.template_cache import once_per_template

_QUOTA_COMPUTE = (CPU, MEMORY, "ephemeral-storage")


def pod_requests(pod: Pod) -> Amounts:
    """Return what the kubelet sets aside for the pod, without zeros. The pod's own slot is not in it.

    Requests default to limits, as the API server defaults them, so a template counts like its pods.
    """
    statuses = {status.name: status for status in pod.status.all_containers}
    total = _over_containers(pod.spec, lambda each: _container_requests(pod, each, statuses.get(each.name)))
    if whole := pod.spec.resources:
        for resource, amount in parse_amounts(whole.limits).items():
            if resource not in total or resource.startswith("hugepages-"):
                total[resource] = amount
        wanted = parse_amounts(whole.requests)
        held = _held(pod, wanted, pod.status)
        total.update({resource: held.get(resource, amount) for resource, amount in wanted.items()})
    add_to(total, parse_amounts(pod.spec.overhead or {}))
    return {resource: amount for resource, amount in total.items() if amount > 0}


def pod_limits(pod: Pod) -> Amounts:
    total = _over_containers(pod.spec, lambda container: parse_amounts(container.resources.limits))
    if pod.spec.resources:
        total.update(parse_amounts(pod.spec.resources.limits))
    overhead = parse_amounts(pod.spec.overhead or {})
    return {resource: amount + overhead.get(resource, 0) for resource, amount in total.items() if amount > 0}


def quota_usage(pod: Pod) -> Amounts:
    """Return the pod's usage under the keys of a ResourceQuota: the form of a PodGroup's `minResources`."""
    usage = {PODS: 1, "count/pods": 1}
    for resource, amount in pod_requests(pod).items():
        usage[resource] = usage[f"requests.{resource}"] = amount
    usage.update({f"limits.{name}": amount for name, amount in pod_limits(pod).items() if name in _QUOTA_COMPUTE})
    return usage


@once_per_template
def template_usage(template: Json) -> Mapping[str, int]:
    """Return the `quota_usage` of a template's pod. Raise ValueError if the template is malformed."""
    return quota_usage(pod_from_template(template))


def requests_in(usage: Amounts) -> Amounts:
    """Return the part of a `quota_usage` that nodes and queues count."""
    requests = {name.removeprefix("requests."): n for name, n in usage.items() if name.startswith("requests.")} | usage
    return {name: amount for name, amount in requests.items() if amount > 0 and _is_node_resource(name)}


def _is_node_resource(name: str) -> bool:
    if name.startswith(("count/", "requests.", "limits.")) or ".storageclass.storage.k8s.io/" in name:
        return False
    return name in _QUOTA_COMPUTE or name.startswith("hugepages-") or "/" in name


def _over_containers(spec: PodSpec, amounts_of: Callable[[Container], Amounts]) -> Amounts:
    """Sidecars run from their turn to the end; each other init container runs beside the sidecars before it."""
    running: Amounts = {}
    peak: Amounts = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            add_to(running, amounts_of(container))
        else:
            moment = amounts_of(container)
            add_to(moment, running)
            raise_to(peak, moment)
    for container in spec.containers:
        add_to(running, amounts_of(container))
    raise_to(running, peak)
    return running


def _container_requests(pod: Pod, container: Container, status: ContainerStatus | None) -> Amounts:
    wanted = parse_amounts(container.resources.limits | container.resources.requests)
    return _held(pod, wanted, status) if status else wanted


def _held(pod: Pod, wanted: Amounts, status: ContainerStatus | PodStatus) -> Amounts:
    """While a resize is under way, a container or a pod holds the larger of what it has and what it asks for."""
    if not status.resources:
        return wanted
    pending = pod.condition("PodResizePending")
    held = {} if pending and pending.reason == "Infeasible" else dict(wanted)
    raise_to(held, parse_amounts(status.resources.requests))
    raise_to(held, parse_amounts(status.allocated_resources or {}))
    return held
