"""When running gangs are expected to end."""

import math
from contextlib import suppress
from typing import NamedTuple

from lahar_api.run_times import RUNNING_ESTIMATE, annotated_seconds, max_run_time, parse_run_time
from lahar_scheduler.framework.handle import Handle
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


def ending_of(handle: Handle, gang: Gang) -> Ending:
    """A gang without an estimate, or past it, is given some time more. After that it is taken for a service."""
    now, started = handle.cluster.now, gang.lifecycle.started_at
    promised = (now if started is None else started) + (gang.estimate or 0)
    if gang.estimate is not None and promised >= now:
        return Ending(promised, gang.key, False, gang)
    guess = promised + (handle.hooks.patience or 0)
    return Ending(guess if guess > now else math.inf, gang.key, True, gang)


def endings(handle: Handle) -> list[Ending]:
    """Return the gangs that hold capacity and are expected to give it up, soonest first."""
    cluster = handle.cluster
    found = (ending_of(handle, gang) for queue in cluster.queues for gang in cluster.gangs.ranked(queue.holders))
    return sorted(each for each in found if each.time < math.inf)
