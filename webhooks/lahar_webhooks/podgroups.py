"""The rules for a PodGroup that need nothing but the group."""

from collections.abc import Iterator

from lahar_api.findings import Finding
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import parse_quantity
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.topology import selector_findings, tier_findings


def pod_group_findings(group: PodGroup) -> Iterator[Finding]:
    spec = group.spec
    yield from key_findings(group.metadata, "PodGroup")
    yield from tier_findings(spec.network_topology, "spec.networkTopology")
    for position, policy in enumerate(spec.sub_group_policy):
        path = f"spec.subGroupPolicy[{position}]"
        yield from tier_findings(policy.network_topology, f"{path}.networkTopology")
        if policy.label_selector:
            yield from selector_findings(policy.label_selector, f"{path}.labelSelector")
    for task, minimum in spec.min_task_member.items():
        if minimum < 0:
            yield Finding(f"spec.minTaskMember[{task}]", f"{minimum} is negative, and sets no minimum", warning=True)
    for resource, quantity in spec.min_resources.items():
        try:
            if parse_quantity(quantity) < 0:
                message = f"{quantity} is negative, and sets no minimum"
                yield Finding(f"spec.minResources[{resource}]", message, warning=True)
        except ValueError as error:
            yield Finding(f"spec.minResources[{resource}]", str(error))
