"""The writes that each of the scheduler's decisions stands for. No I/O.

Those that take the object as it is now, beside the decision, return nothing if there is nothing left to do.
"""

from dataclasses import replace

from msgspec import structs

from lahar_api import keys
from lahar_api.devices import DELETE_PROTECTION, Consumer, ResourceClaim, ResourceClaimStatus
from lahar_api.hypernode import HyperNode
from lahar_api.job import Job
from lahar_api.kinds import CLAIM, HYPER_NODE, JOB, POD, POD_GROUP, QUEUE, RESERVATION, RESOURCE_CLAIM, VOLUME
from lahar_api.meta import Json, timestamp, to_json
from lahar_api.moves import LAST_MOVE
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.releases import format_release
from lahar_api.reservation import Reservation
from lahar_api.storage import SELECTED_NODE
from lahar_kube.changes import After, Change, Delete, Event, Patch, difference
from lahar_scheduler.plan import (
    Bind,
    BindClaim,
    Evict,
    LiftGate,
    MarkUnschedulable,
    Nominate,
    RecordMove,
    Release,
    ReleaseDevices,
    ReportGroup,
    ReportHyperNode,
    ReportQueue,
    ReportReservation,
    ReserveDevices,
)

BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


def bound(decision: Bind) -> Event:
    return Event(POD, decision.pod, "Scheduled", f"Successfully assigned {decision.pod.key} to {decision.node}")


def nominate(decision: Nominate) -> Patch:
    return Patch(POD, decision.pod, {"status": {"nominatedNodeName": decision.node or None}}, status=True)


def record_move(decision: RecordMove) -> Patch:
    kind = JOB if isinstance(decision.subject, Job) else POD_GROUP
    return Patch(kind, decision.subject, {"metadata": {"annotations": {LAST_MOVE: decision.move.text}}})


def bind_claim(decision: BindClaim) -> Patch:
    claim, meta = decision.claim, decision.claim.metadata
    if decision.volume is None:
        return Patch(CLAIM, claim, {"metadata": {"annotations": {SELECTED_NODE: decision.node}}})
    reference = {"apiVersion": "v1", "kind": CLAIM.name, "namespace": meta.namespace, "name": meta.name}
    body: Json = {"spec": {"claimRef": {**reference, "uid": meta.uid}}}
    if decision.volume.spec.claim_ref is None:
        body["metadata"] = {"annotations": {BOUND_BY_CONTROLLER: "yes"}}
    # Someone else may have claimed the volume since.
    return Patch(VOLUME, decision.volume, body, if_unchanged=True)


def reserve_devices(decision: ReserveDevices) -> Change:
    """The API server refuses to change an allocation, and to reserve a claim without one, so this needs no version."""
    claim = decision.claim
    consumers = tuple(Consumer("pods", pod.metadata.name, pod.metadata.uid) for pod in decision.pods)
    body = {"status": to_json(ResourceClaimStatus(decision.allocation, consumers))}
    reserve = Patch(RESOURCE_CLAIM, claim, body, status=True, strategic=True, in_order=True)
    protect = Patch(RESOURCE_CLAIM, claim, {"metadata": {"finalizers": [DELETE_PROTECTION]}}, strategic=True)
    if not decision.allocation:
        return reserve
    if claim.metadata.controller_uid == decision.pods[0].metadata.uid:
        return After([protect], [reserve])
    # A claim that outlives its pods may just have been freed. Kubernetes then removes the finalizer, perhaps between
    # those two writes, and it never frees a claim that lacks it.
    return After([protect], [After([reserve], [replace(protect, in_order=True)])])


def release_devices(decision: ReleaseDevices, claim: ResourceClaim) -> list[Change]:
    """The finalizer stays, and Kubernetes removes it when the claim is deleted."""
    if claim.metadata.resource_version != decision.claim.metadata.resource_version:
        return []
    kept = [to_json(each) for each in decision.kept]
    status = {"reservedFor": kept} if kept else dict.fromkeys(("reservedFor", "allocation", "devices"))
    return [Patch(RESOURCE_CLAIM, claim, {"status": status}, status=True, if_unchanged=True)]


def evict(decision: Evict, now: float) -> Change:
    pod, cause = decision.pod, f"Pod is evicted, because of {decision.action}"
    message = decision.message if decision.message.startswith(cause) else f"{cause}: {decision.message}"
    conditions = [
        _condition("Ready", "False", "Evict", message, now),
        _condition("DisruptionTarget", "True", "PreemptionByScheduler", message, now),
    ]
    events = [
        Event(POD, pod, "Evict", message, warning=True),
        Event(POD_GROUP, decision.group, "Evict", f"{decision.action}: {pod.metadata.name}: {decision.message}"),
    ]
    mark = Patch(POD, pod, {"status": {"conditions": conditions}}, status=True, strategic=True)
    return After([mark], [After([Delete(POD, pod)], events)])


def release(decision: Release, group: PodGroup) -> list[Change]:
    record = Patch(POD_GROUP, group, {"metadata": {"annotations": {keys.RELEASED_PODS: format_release(decision.pods)}}})
    event = Event(POD_GROUP, group, "Released", decision.message, warning=True)
    return [After([record], [*(Delete(POD, pod) for pod in decision.pods), event])]


def lift_gate(_: LiftGate, pod: Pod) -> list[Change]:
    if all(gate.name != keys.QUEUE_GATE for gate in pod.spec.scheduling_gates):
        return []
    body = {"spec": {"schedulingGates": [{"$patch": "delete", "name": keys.QUEUE_GATE}]}}
    return [Patch(POD, pod, body, strategic=True)]


def mark_unschedulable(decision: MarkUnschedulable, pod: Pod, now: float) -> list[Change]:
    old = pod.condition("PodScheduled")
    if pod.spec.node_name or pod.metadata.deleting:
        return []
    if old and (old.status, old.reason, old.message) == ("False", decision.reason, decision.message):
        return []
    since = old.last_transition_time.timestamp() if old and old.status == "False" and old.last_transition_time else now
    body = {"status": {"conditions": [_condition("PodScheduled", "False", decision.reason, decision.message, since)]}}
    mark = Patch(POD, pod, body, status=True, strategic=True, if_unchanged=True)
    return [After([mark], [Event(POD, pod, "FailedScheduling", decision.message, warning=True)])]


def report_group(decision: ReportGroup, group: PodGroup, *, assumed: bool) -> list[Change]:
    """With `assumed`, the group's status is not the stored one. The patch holds whatever is stored."""
    body: Json = {}
    if assumed or decision.status != group.status:
        status = dict.fromkeys(decision.status.__struct_encode_fields__) | to_json(decision.status)
        if waiting := decision.status.waiting:
            status["waiting"] = dict.fromkeys(waiting.__struct_encode_fields__) | to_json(waiting)
        body["status"] = status
    if decision.anchor != group.metadata.annotations.get(keys.ANCHOR, ""):
        body["metadata"] = {"annotations": {keys.ANCHOR: decision.anchor or None}}
    return [Patch(POD_GROUP, group, body)] if body else []


def report_queue(decision: ReportQueue, queue: Queue) -> list[Change]:
    status = structs.replace(
        queue.status,
        allocated=decision.allocated,
        deserved=decision.deserved,
        past_use=decision.past_use,
        warnings=decision.warnings,
        penalties=decision.penalties,
    )
    changed = difference(to_json(queue.status), to_json(status))
    return [Patch(QUEUE, queue, {"status": changed}, status=True)] if changed else []


def report_hyper_node(decision: ReportHyperNode, hyper_node: HyperNode) -> list[Change]:
    changed = difference(to_json(hyper_node.status), to_json(decision.status))
    return [Patch(HYPER_NODE, hyper_node, {"status": changed}, status=True)] if changed else []


def report_reservation(decision: ReportReservation, reservation: Reservation) -> list[Change]:
    changed = difference(to_json(reservation.status), to_json(decision.status))
    return [Patch(RESERVATION, reservation, {"status": changed}, status=True)] if changed else []


def _condition(kind: str, status: str, reason: str, message: str, since: float) -> Json:
    return {
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": timestamp(since),
    }
