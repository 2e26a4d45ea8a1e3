"""Runs the reconciler of a kind that owns Jobs, and decides which changes to those enqueue their owner."""

from collections.abc import Callable, Sequence

from lahar_api.job import Job
from lahar_api.kinds import JOB, Kind
from lahar_api.meta import Object
from lahar_operator.reconciling import Context, Host, Outcome
from lahar_operator.status_delay import Lag, status_delay
from lahar_operator.workflows.records import is_awaited


class OwnerController:
    def __init__(
        self,
        host: Host,
        name: str,
        kind: Kind[Object],
        reconcile: Callable[[str, Context, Sequence[Job]], Outcome],
        *,
        reads_counters: bool,
    ) -> None:
        self._kind = kind
        self._reconcile = reconcile
        self._reads_counters = reads_counters
        # By owner: finished Jobs that are gone, until its status is known to have them.
        self._departed: dict[str, list[Job]] = {}
        self._enqueue = host.control(name, kind, self._run).enqueue
        host.listen(JOB, self._on_job)

    def _run(self, key: str, context: Context) -> Outcome:
        if departed := [job for job in self._departed.pop(key, ()) if is_awaited(job, context.store)]:
            self._departed[key] = departed  # The write may fail.
        return self._reconcile(key, context, departed)

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        before, after = self._kind.controller_key(old), self._kind.controller_key(new)
        if old and before and new is None and old.finished:
            self._departed.setdefault(before, []).append(old)
        if old and new and before == after and old.status.state.phase == new.status.state.phase:
            if after and self._reads_counters:
                self._enqueue(after, status_delay(Lag.REPORT))
            return
        for key in filter(None, (before, after)):
            self._enqueue(key)
