"""`resourcequota`: a gang is admitted only if its namespace's quotas have enough left for its pods."""

from lahar_api import kinds
from lahar_api.cluster import ResourceQuota
from lahar_api.meta import Object
from lahar_api.quantities import Amounts, add_to, format_amount, parse_amounts, sum_of
from lahar_api.requests import quota_usage
from lahar_scheduler.causes import Cause, Failure, inadmissible
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang


class ResourceQuotas(Plugin[None], Admits):
    name = "resourcequota"
    kinds = (kinds.RESOURCE_QUOTA,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._quotas: dict[str, dict[str, ResourceQuota]] = {}  # By namespace and key.

    @classmethod
    def read(cls, entry: PluginEntry) -> None:
        if "enqueue" not in entry.file.actions:  # Nothing is voted on, so a change to a quota helps no gang.
            entry.on("enableJobEnqueued")
            entry.fix("enableJobEnqueued", on=False)

    def observe(self, obj: Object, exists: bool) -> None:
        assert isinstance(obj, ResourceQuota)
        quotas = self._quotas.setdefault(obj.metadata.namespace, {})
        quotas.pop(obj.key, None)
        if exists and obj.covers_all_pods:
            quotas[obj.key] = obj
        if self.is_on("enableJobEnqueued"):
            self.cluster.changes.requeue_all()

    def refusal(self, gang: Gang) -> Failure | None:
        if not (quotas := self._quotas.get(gang.namespace)):
            return None
        needed = _still_to_create(gang)
        neighbours = (other for other in self.cluster.gangs if other.key.startswith(f"{gang.namespace}/"))
        coming = sum_of(_still_to_create(other) for other in neighbours if _creates_pods(other))
        for _, quota in sorted(quotas.items()):
            used = parse_amounts(quota.status.used)
            for name, hard in sorted(parse_amounts(quota.status.hard or quota.spec.hard).items()):
                taken = used.get(name, 0) + coming.get(name, 0)
                if name in needed and taken + needed[name] > hard:
                    return _refuse(quota, name, requested=needed[name], used=taken, limited=hard)
        return None


def _refuse(quota: ResourceQuota, resource: str, **amounts: int) -> Failure:
    sizes = ", ".join(f"{word}: {resource}={format_amount(resource, amount)}" for word, amount in amounts.items())
    message = f"resource quota insufficient, {sizes}, in ResourceQuota {quota.metadata.name}"
    return inadmissible(Cause.QUOTA, message, "Wait for pods in the namespace to finish, or raise the quota.")


def _creates_pods(gang: Gang) -> bool:
    """As in its queue, nothing is kept for a PodGroup whose pods have not come in time. See `shares.promises`."""
    lifecycle = gang.lifecycle
    if not lifecycle.admitted or lifecycle.reached_minimum or lifecycle.completed:
        return False
    if gang.job:
        return not gang.placeholders.given_up
    return bool(gang.members or lifecycle.promised_until) and not lifecycle.left_out_of_shares


def _still_to_create(gang: Gang) -> Amounts:
    """Pods that exist are in the quota's own count."""
    rest = parse_amounts(gang.spec.min_resources)
    for member in gang.members:
        if member.real and not member.pod.finished:
            add_to(rest, quota_usage(member.pod), -1)
    return {name: amount for name, amount in rest.items() if amount > 0}
