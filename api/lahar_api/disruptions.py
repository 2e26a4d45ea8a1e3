"""Tells a pod that ended for a cause not its own from one that succeeded or failed. The phase does not."""

from typing import NamedTuple

from lahar_api.pod import Pod

# These write the condition together with the final phase. All others write it first, and then delete the pod.
_WRITTEN_WITH_THE_END = ("TerminationByKubelet", "DeletionByPodGC")
# A kubelet that refuses a pod writes no condition. Its reasons are many, but its message always begins like this.
_REJECTED = "Pod was rejected"
_REJECTION_REASONS = ("OutOf", "UnexpectedAdmissionError", "TopologyAffinityError", "NodeAffinity", "NodeShutdown")
# What containerd, and else the kubelet, says of a container that it no longer finds, as after a hard reboot.
_NOT_FOUND = (("Unknown", 255), ("ContainerStatusUnknown", 137))
# A container's end is timed by its node, and a condition by whoever wrote it.
_CLOCK_SKEW_SECONDS = 5


class Disruption(NamedTuple):
    reason: str  # Kubernetes' own, such as TerminationByKubelet or OutOfcpu.
    message: str = ""
    rejected: bool = False  # The kubelet refused to run the pod.


CONTAINERS_LOST = Disruption("ContainerStatusUnknown", "the node lost its containers, as in a reboot")


def disruption_of(pod: Pod, *, deleted: bool = False) -> Disruption | None:
    """Return what ended the pod, or is ending it, if the cause is not its own. It has neither succeeded nor failed.

    A pod over its own storage limit has the reason Evicted but no condition, and has failed.
    `deleted` says that the pod has gone since this view of it.
    """
    status = pod.status
    if status.phase == "Failed" and (
        status.message.startswith(_REJECTED) or status.reason.startswith(_REJECTION_REASONS)
    ):
        return Disruption(status.reason, status.message, rejected=True)
    if not (pod.finished or pod.metadata.deleting or deleted):
        return None  # The condition alone is an intention, which may be given up.
    target = pod.condition("DisruptionTarget")
    if target is None or target.status != "True":
        return CONTAINERS_LOST if _lost_its_containers(pod) else None
    if pod.finished and target.reason not in _WRITTEN_WITH_THE_END:
        if status.phase == "Succeeded" and not pod.metadata.deleting:
            return None  # Nobody has told it to stop.
        ended, marked = pod.finish_time, target.last_transition_time
        if ended and marked and ended < marked.timestamp() - _CLOCK_SKEW_SECONDS:
            return None  # A drain or a taint also evicts pods that have long finished.
    return Disruption(target.reason, target.message or status.message)


def _lost_its_containers(pod: Pod) -> bool:
    """A kubelet writes the same when it ends a pod itself. That pod has a reason, or is being deleted."""
    if pod.status.phase != "Failed" or pod.status.reason or pod.metadata.deleting:
        return False
    ends = [end for status in pod.status.all_containers if (end := status.state.terminated) and end.exit_code]
    return bool(ends) and all((end.reason, end.exit_code) in _NOT_FOUND for end in ends)
