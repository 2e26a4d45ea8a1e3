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
    set_by_tenants = True
    kinds = (kinds.DISRUPTION_BUDGET,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._budgets: dict[str, dict[str, PodDisruptionBudget]] = {}  # By namespace and key.
        self._spent: dict[str, set[Member]] = {}  # By budget: the victims that its status does not show yet.

    def observe(self, obj: Object, exists: bool) -> None:
        assert isinstance(obj, PodDisruptionBudget)
        budgets = self._budgets.setdefault(obj.metadata.namespace, {})
        old = budgets.pop(obj.key, None)
        if exists:
            budgets[obj.key] = obj
        if old and exists and (old.spec, old.status) == (obj.spec, obj.status):
            return
        spent = self._spent.pop(obj.key, ())
        if unseen := {each for each in spent if each.state is LEAVING and not each.pod.metadata.deleting}:
            self._spent[obj.key] = unseen
        if self.listed:
            self.cluster.changes.requeue_all()

    def evicted(self, member: Member) -> None:
        for budget in self._budgets_of(member):
            self._spent.setdefault(budget.key, set()).add(member)

    def forbids(self, transaction: Transaction, members: Sequence[Member]) -> bool:
        budgets = [budget for member in members for budget in self._budgets_of(member)]
        asked = Counter(budget.key for budget in budgets)
        return any(
            asked[key] + self._taken(budget, transaction) > budget.status.disruptions_allowed
            for key, budget in {budget.key: budget for budget in budgets}.items()
        )

    def may_protect(self, member: Member) -> bool:
        meta = member.pod.metadata
        namespace = member.gang.namespace if member.gang else meta.namespace
        selectors = (each.spec.selector for each in self._budgets.get(namespace, {}).values())
        return any(each is not None and each.matches(meta.labels) for each in selectors)

    def _taken(self, budget: PodDisruptionBudget, transaction: Transaction) -> int:
        """A victim that still runs was not evicted after all: the API server has refused."""
        spent = {each for each in self._spent.get(budget.key, ()) if not (each.state.counts and each.state.bound)}
        return len(spent.union(move.member for move in transaction.victims() if _counts(budget, move.member)))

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
