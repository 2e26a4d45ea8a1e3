"""What a replay comes to: waits, slowdown and use."""

from itertools import pairwise
from statistics import fmean, median

import msgspec

from lahar_api.node import Node
from lahar_api.quantities import CPU, Amounts, is_extended, parse_amounts, sum_of
from lahar_simulator.replay import Replay
from lahar_simulator.work import Scenario

HOUR = 3600
_SHORTEST_RUN_SECONDS = 10  # Else the briefest jobs would make up the whole mean slowdown.


class Figures(msgspec.Struct, frozen=True):
    """A mean or a maximum over no job is None."""

    configuration: str
    jobs: int
    left_out: int
    never_started: int
    evicted_pods: int
    slowdown: float | None
    mean_wait_hours: float | None
    median_wait_hours: float | None
    longest_wait_hours: float | None
    wide_mean_wait_hours: float | None
    use: dict[str, float]
    span_hours: float


def capacity_of(scenario: Scenario) -> Amounts:
    return sum_of(parse_amounts(obj.status.allocatable) for obj in scenario.setting if isinstance(obj, Node))


def main_resource(replay: Replay, capacity: Amounts) -> str:
    """Return the device that the work uses, if it uses one."""
    return next((name for name in sorted(replay.in_use) if is_extended(name) and capacity.get(name)), CPU)


def figures_of(name: str, scenario: Scenario, replay: Replay) -> Figures:
    capacity = capacity_of(scenario)
    waits = {run: max(0, run.started - run.work.submitted) for run in replay.runs if run.started is not None}
    hours = [wait / HOUR for wait in waits.values()]
    wide = [
        wait / HOUR for run, wait in waits.items() if any(2 * run.size.get(each, 0) > n for each, n in capacity.items())
    ]
    slowdowns = [
        max(1, (wait + run.work.run_time) / max(run.work.run_time, _SHORTEST_RUN_SECONDS))
        for run, wait in waits.items()
        if run.work.run_time is not None
    ]
    used = dict.fromkeys(sorted(name for name in replay.in_use if capacity.get(name)), 0.0)
    for (start, in_use, _), (end, _, _) in pairwise(replay.history):
        for resource in used:
            used[resource] += in_use.get(resource, 0) * (end - start)
    span = replay.span
    return Figures(
        name,
        jobs=len(replay.runs),
        left_out=scenario.left_out,
        never_started=len(replay.runs) - len(waits),
        evicted_pods=sum(run.evicted for run in replay.runs),
        slowdown=round(fmean(slowdowns), 2) if slowdowns else None,
        mean_wait_hours=round(fmean(hours), 3) if hours else None,
        median_wait_hours=round(median(hours), 3) if hours else None,
        longest_wait_hours=round(max(hours), 3) if hours else None,
        wide_mean_wait_hours=round(fmean(wide), 3) if wide else None,
        use={resource: round(amount / span / capacity[resource], 4) for resource, amount in used.items() if span},
        span_hours=round(span / HOUR, 3),
    )
