"""What is added to a new pod: its resource group's placement, and the queue's scheduling gate."""

from collections.abc import Collection, Sequence

import msgspec

from lahar_api.keys import QUEUE_GATE
from lahar_api.meta import Json, ObjectMeta
from lahar_webhooks.pods.resource_groups import ResourceGroup


def in_resource_group(spec: Json, meta: ObjectMeta, groups: Sequence[ResourceGroup]) -> Json:
    group = next((group for group in groups if group.matches(meta)), None)
    if not group:
        return spec
    spec = dict(spec)
    if group.labels:
        spec["nodeSelector"] = msgspec.convert(spec.get("nodeSelector") or {}, Json) | group.labels
    if group.affinity and not spec.get("affinity"):
        spec["affinity"] = group.read_affinity()
    own = _entries(spec, "tolerations")
    if missing := [toleration for toleration in group.tolerations if toleration not in own]:
        spec["tolerations"] = [*own, *missing]
    if group.scheduler_name:
        spec["schedulerName"] = group.scheduler_name
    return spec


def with_queue_gate(spec: Json, meta: ObjectMeta, scheduler_names: Collection[str]) -> Json:
    """Only a pod that Lahar will schedule gets the gate: nobody would lift it from any other."""
    gates, gate = _entries(spec, "schedulingGates"), {"name": QUEUE_GATE}
    ours = spec.get("schedulerName") in scheduler_names and not spec.get("nodeName")
    if ours and meta.annotations.get(QUEUE_GATE) == "true" and gate not in gates:
        return {**spec, "schedulingGates": [*gates, gate]}
    return spec


def _entries(spec: Json, field: str) -> list[Json]:
    return msgspec.convert(spec.get(field) or [], list[Json])
