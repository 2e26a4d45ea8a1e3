"""What keeps a pod from being evicted, whoever asks and whatever the action."""

from collections import Counter

from lahar_api import keys
from lahar_api.cluster import PodDisruptionBudget
from lahar_api.durations import parse_duration
from lahar_api.meta import ObjectMeta
from lahar_scheduler.policy import Protection
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.members import Member
from lahar_scheduler.state.transaction import Transaction

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_CRITICAL = ("system-cluster-critical", "system-node-critical")


def is_protected(cluster: Cluster, member: Member, protections: frozenset[Protection]) -> bool:
    pod, gang = member.pod, member.gang
    if not (gang and gang.group) or not _preemptable(pod.metadata) or not _preemptable(gang.group.metadata):
        return True
    if member.real and pod.spec.scheduler_name not in cluster.scheduler_names:
        return True
    if "conformance" in protections and (
        pod.metadata.namespace == "kube-system" or pod.spec.priority_class_name in _CRITICAL
    ):
        return True
    if not member.state.bound:
        return False
    until = max(gang.retry_at, _cooldown_end(member) if "cdp" in protections else 0)
    if until > cluster.now:
        cluster.alarms.set(("wake", ""), until)
    return until > cluster.now


def overdraws_a_budget(transaction: Transaction, members: list[Member]) -> bool:
    """Earlier victims count too: those of this transaction, and those that a budget's status does not show yet."""
    cluster = transaction.cluster
    budgets = [budget for member in members for budget in budgets_of(cluster, member)]
    asked = Counter(budget.key for budget in budgets)
    return any(
        asked[key]
        + len(cluster.budget_spent.get(key, ()))
        + sum(_counts(budget, move.member) for move in transaction.victims())
        > budget.status.disruptions_allowed
        for key, budget in {budget.key: budget for budget in budgets}.items()
    )


def budgets_of(cluster: Cluster, member: Member) -> list[PodDisruptionBudget]:
    return [each for each in cluster.budgets.get(member.pod.metadata.namespace, {}).values() if _counts(each, member)]


def _counts(budget: PodDisruptionBudget, member: Member) -> bool:
    selector, meta = budget.spec.selector, member.pod.metadata
    return (
        member.state.bound
        and meta.namespace == budget.metadata.namespace
        and meta.name not in budget.status.disrupted_pods
        and selector is not None
        and selector.matches(meta.labels)
    )


def _preemptable(meta: ObjectMeta) -> bool:
    return meta.annotations.get(keys.PREEMPTABLE, meta.labels.get(keys.PREEMPTABLE, "true")) in _TRUE


def _cooldown_end(member: Member) -> float:
    meta = member.pod.metadata
    text = meta.labels.get(keys.COOLDOWN_TIME) or meta.annotations.get(keys.COOLDOWN_TIME)
    try:
        seconds = parse_duration(text) if text else 0
    except ValueError:
        return 0
    scheduled = member.pod.condition("PodScheduled") if seconds else None
    if scheduled and scheduled.status == "True" and scheduled.last_transition_time:
        return scheduled.last_transition_time.timestamp() + seconds
    started = member.pod.status.start_time
    return (started.timestamp() if started else member.bound_at or meta.created) + seconds if seconds else 0
