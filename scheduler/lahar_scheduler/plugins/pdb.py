"""`pdb`: no more pods are evicted than their PodDisruptionBudgets allow."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from lahar_api import kinds
from lahar_api.cluster import PodDisruptionBudget
from lahar_api.meta import Object
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Protects
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.pod_states import LEAVING
from lahar_scheduler.state.selections import Label, index_labels
from lahar_scheduler.state.transaction import Transaction


class _Budgets:
    """Those of one namespace, filed by label: there may be one for each of thousands of jobs."""

    def __init__(self) -> None:
        self._by_key: dict[str, tuple[PodDisruptionBudget, list[Label | None]]] = {}
        self._by_label: dict[Label | None, dict[str, PodDisruptionBudget]] = {}

    def add(self, budget: PodDisruptionBudget) -> None:
        labels = index_labels(budget.spec.selector, lambda label: len(self._by_label.get(label, ())))
        self._by_key[budget.key] = budget, labels
        for label in labels:
            self._by_label.setdefault(label, {})[budget.key] = budget

    def remove(self, key: str) -> PodDisruptionBudget | None:
        budget, labels = self._by_key.pop(key, (None, []))
        for label in labels:
            del self._by_label[label][key]
            if not self._by_label[label]:
                del self._by_label[label]
        return budget

    def selecting(self, labels: dict[str, str]) -> Iterator[PodDisruptionBudget]:
        """An empty selector means every pod of the namespace, and an absent one none."""
        for label in (None, *labels.items()):
            for budget in self._by_label.get(label, {}).values():
                if budget.spec.selector and budget.spec.selector.matches(labels):
                    yield budget


@dataclass(slots=True)
class _Trial:
    """A transaction's victims up to a mark, by budget. Some may have been given their nodes back."""

    mark: int = 0
    victims: dict[str, set[Member]] = field(default_factory=lambda: defaultdict(set))


class DisruptionBudgets(Plugin[None], Protects):
    name = "pdb"
    set_by_tenants = True
    kinds = (kinds.DISRUPTION_BUDGET,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._budgets: dict[str, _Budgets] = {}  # By namespace.
        self._spent: dict[str, set[Member]] = {}  # By budget: the victims that its status does not show yet.
        self._trials: WeakKeyDictionary[Transaction, _Trial] = WeakKeyDictionary()

    def observe(self, obj: Object, exists: bool) -> None:
        assert isinstance(obj, PodDisruptionBudget)
        budgets = self._budgets.setdefault(obj.metadata.namespace, _Budgets())
        old = budgets.remove(obj.key)
        if exists:
            budgets.add(obj)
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
        if not self._budgets:
            return False
        budgets = [budget for member in members for budget in self._budgets_of(member)]
        asked = Counter(budget.key for budget in budgets)
        return any(
            self._has_lost_more(key, transaction, budget.status.disruptions_allowed - asked[key])
            for key, budget in {budget.key: budget for budget in budgets}.items()
        )

    def may_protect(self, member: Member) -> bool:
        meta = member.pod.metadata
        budgets = self._budgets.get(member.gang.namespace if member.gang else meta.namespace)
        return budgets is not None and any(budgets.selecting(meta.labels))

    def _has_lost_more(self, key: str, transaction: Transaction, most: int) -> bool:
        """A victim that still runs was not evicted after all: the API server has refused."""
        if most < 0:
            return True
        spent, tried = self._spent.get(key, ()), self._victims_of(transaction)[key]
        if len(spent) + len(tried) <= most:
            return False
        gone = {each for each in spent if not (each.state.counts and each.state.bound)}
        return len(gone.union(each for each in tried if each.state.bound and not each.state.stays)) > most

    def _victims_of(self, transaction: Transaction) -> dict[str, set[Member]]:
        """Read only the moves since the last call, as a search asks before each of its victims."""
        trial = self._trials.get(transaction) or self._trials.setdefault(transaction, _Trial())
        if (before := trial.mark) != transaction.mark():
            members = (move.member for move in transaction.victims(before))
            found = ((trial.victims[each.key], member) for member in members for each in self._budgets_of(member))
            added = [(victims, member) for victims, member in found if member not in victims]
            for victims, member in added:
                victims.add(member)

            def undo() -> None:
                trial.mark = before
                for victims, member in added:
                    victims.remove(member)

            transaction.on_undo(undo)
            trial.mark = transaction.mark()
        return trial.victims

    def _budgets_of(self, member: Member) -> list[PodDisruptionBudget]:
        meta = member.pod.metadata
        if not (member.state.bound and (budgets := self._budgets.get(meta.namespace))):
            return []
        return [each for each in budgets.selecting(meta.labels) if meta.name not in each.status.disrupted_pods]
