"""`pdb`: no more pods are evicted than their PodDisruptionBudgets allow."""

from collections import Counter
from collections.abc import Sequence

from lahar_api import kinds
from lahar_api.cluster import PodDisruptionBudget
from lahar_api.meta import Object
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Protects
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.pod_states import LEAVING
from lahar_scheduler.state.transaction import Transaction


class DisruptionBudgets(Plugin[None], Protects):
    name = "pdb"
    kinds = (kinds.DISRUPTION_BUDGET,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._budgets: dict[str, dict[str, PodDisruptionBudget]] = {}  # By namespace and key.
        self._spent: dict[str, list[Member]] = {}  # By budget: the victims that its status does not show yet.

    def observe(self, obj: Object, exists: bool) -> None:
        assert isinstance(obj, PodDisruptionBudget)
        budgets = self._budgets.setdefault(obj.metadata.namespace, {})
        old = budgets.pop(obj.key, None)
        if exists:
            budgets[obj.key] = obj
        if old and exists and (old.spec, old.status) == (obj.spec, obj.status):
            return
        spent = self._spent.pop(obj.key, ())
        if unseen := [each for each in spent if each.state is LEAVING and not each.pod.metadata.deleting]:
            self._spent[obj.key] = unseen
        if self.listed:
            self.cluster.changes.requeue_all()

    def evicted(self, member: Member) -> None:
        for budget in self._budgets_of(member):
            self._spent.setdefault(budget.key, []).append(member)

    def forbids(self, transaction: Transaction, members: Sequence[Member]) -> bool:
        budgets = [budget for member in members for budget in self._budgets_of(member)]
        asked = Counter(budget.key for budget in budgets)
        return any(
            asked[key]
            + len(self._spent.get(key, ()))
            + sum(_counts(budget, move.member) for move in transaction.victims())
            > budget.status.disruptions_allowed
            for key, budget in {budget.key: budget for budget in budgets}.items()
        )

    def _budgets_of(self, member: Member) -> list[PodDisruptionBudget]:
        return [each for each in self._budgets.get(member.pod.metadata.namespace, {}).values() if _counts(each, member)]


def _counts(budget: PodDisruptionBudget, member: Member) -> bool:
    """An empty selector means every pod of the namespace, and an absent one none."""
    selector, meta = budget.spec.selector, member.pod.metadata
    return (
        member.state.bound
        and meta.namespace == budget.metadata.namespace
        and meta.name not in budget.status.disrupted_pods
        and selector is not None
        and selector.matches(meta.labels)
    )
