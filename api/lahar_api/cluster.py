"""Kubernetes' objects that set policy for pods: namespaces, priorities, quotas and disruption budgets."""

from datetime import datetime

from lahar_api.meta import Model, Object
from lahar_api.quantities import ResourceList
from lahar_api.selectors import LabelSelector


class Namespace(Object, frozen=True):
    pass


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class QuotaSpec(Model, frozen=True):
    hard: ResourceList = {}
    scopes: tuple[str, ...] = ()
    scope_selector: dict[str, object] | None = None


class QuotaStatus(Model, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()

    @property
    def covers_all_pods(self) -> bool:
        """One with scopes may not apply to a given pod, so it is left to the API server."""
        return not (self.spec.scopes or self.spec.scope_selector)


class BudgetSpec(Model, frozen=True):
    selector: LabelSelector | None = None


class BudgetStatus(Model, frozen=True):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, datetime] = {}


class PodDisruptionBudget(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
