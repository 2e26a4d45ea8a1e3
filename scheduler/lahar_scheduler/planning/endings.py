"""When running gangs are expected to end."""

import math
from contextlib import suppress
from typing import NamedTuple

from lahar_api.run_times import RUNNING_ESTIMATE, annotated_seconds, max_run_time, parse_run_time
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang


class Ending(NamedTuple):
    time: float
    key: str
    guessed: bool
    gang: Gang


def estimate_of(gang: Gang) -> float | None:
    """A Job's maximum run time is enforced, so it is an estimate too."""
    bounds = [annotated_seconds(gang.group, RUNNING_ESTIMATE)] if gang.group else []
    if job := gang.job:
        limit = max_run_time(job, [level.queue for level in gang.queue.path] if gang.queue else [])
        with suppress(ValueError):
            bounds = [parse_run_time(job.spec.running_estimate)] if job.spec.running_estimate else bounds
        bounds += limit[:1] if limit else ()
    return min(filter(None, bounds), default=None)


def ending_of(cluster: Cluster, gang: Gang) -> Ending:
    """A gang without an estimate, or past it, is given some time more. After that it is taken for a service."""
    assert cluster.policy.reservations
    started = cluster.now if gang.started is None else gang.started
    promised = started + (gang.estimate or 0)
    if gang.estimate is not None and promised >= cluster.now:
        return Ending(promised, gang.key, False, gang)
    guess = promised + cluster.policy.reservations.patience_seconds
    return Ending(guess if guess > cluster.now else math.inf, gang.key, True, gang)


def endings(cluster: Cluster) -> list[Ending]:
    """Return the gangs that hold room and are expected to give it up, soonest first."""
    found = (ending_of(cluster, gang) for queue in cluster.queues.values() for _, gang in queue.holders.entries)
    return sorted(each for each in found if each.time < math.inf)
