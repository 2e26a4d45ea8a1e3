"""The log's line for each decision. Those that end in a status are told when the status shows them."""

import logging
from collections.abc import Sequence

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP, QUEUE, Kind
from lahar_api.meta import Object, key_of
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.wording import plural
from lahar_operator.reconciling import Host
from lahar_scheduler.plan import Bind

log = logging.getLogger(__name__)


def install(host: Host) -> None:
    host.listen(JOB, _job_changed)
    host.listen(POD_GROUP, _group_changed)
    host.listen(QUEUE, _queue_changed)


def tell(kind: Kind[Object], key: str, decision: str, detail: str = "") -> None:
    fields = {"kind": kind.name, "object": key, "decision": decision}
    log.info("%s %s: %s%s", kind.name, key, decision, detail and f": {detail}", extra={"fields": fields})


def tell_placed(binds: Sequence[Bind]) -> None:
    """One line for the binds of a step, which are those of one gang."""
    first = binds[0].pod
    group = key_of(first.metadata.namespace, first.group_name)
    nodes = sorted({bind.node for bind in binds})
    more = f" and {len(nodes) - 3} more" if len(nodes) > 3 else ""
    tell(POD_GROUP, group, "Placed", f"{plural(len(binds), 'pod')} on {', '.join(nodes[:3])}{more}")


def _job_changed(old: Job | None, new: Job | None) -> None:
    if old and new and (state := new.status.state).phase != old.status.state.phase:
        tell(JOB, new.key, state.phase, state.message)


def _group_changed(old: PodGroup | None, new: PodGroup | None) -> None:
    if not (old and new):
        return
    if new.admitted and not old.admitted:
        tell(POD_GROUP, new.key, "Admitted", f"to queue {new.spec.queue}")
    before, wait = old.status.waiting, new.status.waiting
    if wait and not (before and before.cause == wait.cause):
        tell(POD_GROUP, new.key, "Waiting", f"{wait.cause}: {wait.message}")


def _queue_changed(old: Queue | None, new: Queue | None) -> None:
    if old and new and new.status.state != old.status.state:
        tell(QUEUE, new.key, new.status.state)
