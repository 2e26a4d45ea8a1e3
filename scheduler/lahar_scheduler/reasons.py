"""Keeps the outcome of an attempt: why the gang waits, and what its pods show an autoscaler."""

from msgspec.structs import replace

from lahar_scheduler.causes import Failure
from lahar_scheduler.consolidation.action import Consolidation
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.pod_order import in_order
from lahar_scheduler.plan import Decision
from lahar_scheduler.planning.forecast import estimated_start
from lahar_scheduler.shares.shortfall import with_shortfall
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.status.pod_conditions import MARK_AFTER_SECONDS, PodConditions
from lahar_scheduler.windows.remarks import with_windows


class Reasons:
    def __init__(self, handle: Handle, consolidation: Consolidation, *, explains: bool) -> None:
        self._consolidation = consolidation
        self._handle, self._cluster = handle, handle.cluster
        self._explains = explains
        self._conditions = PodConditions()

    def record_failure(self, gang: Gang, failure: Failure, *, renews: bool) -> bool:
        """Return whether the gang's reason is now up to date.

        A new cause is reported at once. New numbers wait for their renewal, or each change would be a write.
        """
        if failure.deferred:
            return True
        handle, waiting = self._handle, gang.waiting
        old, wait = waiting.reason, failure.explain()
        if self._explains and not failure.fits_no_empty_domain:
            wait = with_windows(handle, gang, with_shortfall(handle, gang, wait))
        if remarks := [remark for hook in handle.hooks.remark if (remark := hook(gang))]:
            wait = replace(wait, message="; ".join((wait.message, *remarks)))
        if old and old.cause == wait.cause and not renews:
            if old.message != wait.message:
                self._cluster.changes.outdate_reasons()
            return False
        cluster, steps = self._cluster, self._cluster.pods.steps
        wait = self._consolidation.with_advice(gang, wait) if self._explains else wait
        waiting.note_reason(wait, cluster.now)
        due = cluster.effort.charge(gang.namespace, cluster.pods.steps - steps, cluster.now)
        waiting.defer_attempt(max(waiting.next_attempt_at, due))
        if self._explains and (start := estimated_start(handle, gang, old.estimated_start if old else None)):
            waiting.note_reason(replace(wait, estimated_start=start), cluster.now)
        return True

    def record_success(self, gang: Gang) -> None:
        gang.waiting.end()
        if self._conditions.forget(gang):
            self._cluster.changes.outdate_reasons()

    def mark_pods(self, gang: Gang) -> list[Decision]:
        """Pods that are placed within a second cost no such write."""
        changes, due = self._cluster.changes, gang.waiting.since + MARK_AFTER_SECONDS
        if not self._explains:
            return []
        if self._cluster.now < due:
            if gang.assumed or any(member.real for member in gang.members.pending):
                changes.requeue_at(gang, due)
            return []
        marks, asks_less = self._conditions.mark(gang, lambda: in_order(self._handle, gang, gang.members.pending))
        if asks_less:
            changes.outdate_reasons()
        return [*marks]
