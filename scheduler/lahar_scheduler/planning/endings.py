"""When running gangs are expected to end."""

import math
from typing import NamedTuple

from lahar_api.run_times import max_run_time, running_estimate
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.state.gangs import Gang

# Patience grows with the wait until it outlasts any job that ends. A larger part idles a busy cluster too often.
_PATIENCE_PER_SECOND_WAITED = 0.25


class Ending(NamedTuple):
    time: float
    key: str
    guessed: bool
    gang: Gang


def stated_estimate(gang: Gang) -> float | None:
    return running_estimate(gang.job, gang.group)


def enforced_run_time(gang: Gang) -> float | None:
    lineage = [level.queue for level in gang.queue.path] if gang.queue else []
    return limit[0] if gang.job and (limit := max_run_time(gang.job, lineage)) else None


def estimate_of(handle: Handle, gang: Gang) -> float | None:
    """A Job's maximum run time is enforced, so it is an estimate too, and one that nobody doubts."""
    stated = None if any(doubts(gang) for doubts in handle.hooks.doubts) else stated_estimate(gang)
    return min(filter(None, (stated, enforced_run_time(gang))), default=None)


def ending_of(handle: Handle, gang: Gang, waiter: Gang) -> Ending:
    """A gang without an estimate, or past it, is given some time more. After that it is taken for a service."""
    now, started = handle.cluster.now, gang.lifecycle.run.started_at
    if started is None:  # One that is below its minimum must not seem to end ever later.
        started = below.since if (below := gang.lifecycle.below_minimum) else now
    promised = started + (gang.estimate or 0)
    if gang.estimate is not None and promised >= now:
        return Ending(promised, gang.key, False, gang)
    guess = promised + max(handle.hooks.patience or 0, _PATIENCE_PER_SECOND_WAITED * (started - waiter.created))
    return Ending(guess if guess > now else math.inf, gang.key, True, gang)


def endings(handle: Handle, waiter: Gang) -> list[Ending]:
    """Return the other gangs that hold capacity and that the waiter expects to give it up, soonest first."""
    cluster = handle.cluster
    running = (gang for queue in cluster.queues for gang in cluster.gangs.ranked(queue.holders) if gang is not waiter)
    return sorted(ending for gang in running if (ending := ending_of(handle, gang, waiter)).time < math.inf)


def known_endings(handle: Handle, waiter: Gang) -> list[Ending]:
    """Return those of the endings that are no guess."""
    cluster = handle.cluster
    running = (gang for queue in cluster.queues for gang in cluster.gangs.ranked(queue.holders) if gang.estimate)
    return sorted(
        each for gang in running if gang is not waiter and not (each := ending_of(handle, gang, waiter)).guessed
    )
