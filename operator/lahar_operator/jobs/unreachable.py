"""Pods on a node that has stopped answering. Only its kubelet could end their deletion, so they stay Terminating."""

from collections.abc import Iterable
from functools import partial

from lahar_api.durations import format_duration
from lahar_api.kinds import JOB, NODE, POD
from lahar_api.node import Node, Taint
from lahar_api.pod import Pod
from lahar_kube.changes import After, Delete, Event
from lahar_kube.store import Index, Store
from lahar_operator.reconciling import Context, Host, Outcome

_UNREACHABLE = "node.kubernetes.io/unreachable"
_NOT_READY = "node.kubernetes.io/not-ready"  # Also as soon as a graceful shutdown begins.


def _awaits_kubelet(pod: Pod) -> bool:
    """With no grace period left, it is a finalizer that keeps the pod."""
    return bool(pod.metadata.deletion_grace_period_seconds and pod.spec.node_name and JOB.controller_key(pod))


_TERMINATING_ON = Index(POD, lambda pod: (pod.spec.node_name,) if _awaits_kubelet(pod) else ())


def unreachable_taints(node: Node | None) -> list[Taint]:
    return [taint for taint in node.spec.taints if taint.key == _UNREACHABLE] if node else []


def down_since(node: Node) -> float:
    """Return when the node became unreachable or not ready, or 0 if it is neither."""
    times = (taint.time_added for taint in node.spec.taints if taint.key in (_UNREACHABLE, _NOT_READY))
    return max((each.timestamp() for each in times if each), default=0)


def stuck_among(pods: Iterable[Pod], store: Store) -> list[Pod]:
    return [pod for pod in pods if _awaits_kubelet(pod) and unreachable_taints(store.get(NODE, pod.spec.node_name))]


def affected_by(old: Node | None, new: Node | None, store: Store) -> list[Pod]:
    """Return the terminating pods of jobs on a node that has stopped answering, or answers again."""
    node = new or old
    has_changed = unreachable_taints(old) != unreachable_taints(new)
    return list(store.find(_TERMINATING_ON, node.metadata.name)) if node and has_changed else []


def install_force_deletion(host: Host, after: float) -> None:
    pods = host.control("force-deletion", POD, partial(_force_delete, after), follow=False)

    def on_pod(_: Pod | None, new: Pod | None) -> None:
        if new and stuck_among([new], host.store):
            pods.enqueue(new.key)

    def on_node(old: Node | None, new: Node | None) -> None:
        for pod in affected_by(old, new, host.store):
            pods.enqueue(pod.key)

    host.listen(POD, on_pod)
    host.listen(NODE, on_node)


def _force_delete(after: float, key: str, context: Context) -> Outcome:
    store = context.store
    pod = store.get(POD, key)
    if pod is None or not (pod.metadata.deletion_timestamp and _awaits_kubelet(pod)):
        return Outcome()
    # Kubernetes withholds NoExecute when all nodes fall silent, as the fault is then likely the control plane's.
    taints = unreachable_taints(store.get(NODE, pod.spec.node_name))
    taint = next((each for each in taints if each.effect == "NoExecute"), None)
    if taint is None:
        return Outcome()
    grace_ends = pod.metadata.deletion_timestamp
    due = max(grace_ends, taint.time_added or grace_ends).timestamp() + after
    if context.now < due:
        return Outcome(requeue_at=due)
    message = (
        f"Pod {pod.metadata.name} was force-deleted {format_duration(after)} after its grace period, as node "
        f"{pod.spec.node_name} is unreachable. Its containers may still run there"
    )
    job = store.get(JOB, JOB.controller_key(pod) or "")
    event = Event(JOB if job else POD, job or pod, "ForceDeleted", message, warning=True)
    return Outcome([After([Delete(POD, pod, force=True)], [event])])
