"""How much of a rack's time before a maintenance window is used: with a Reservation, and with a cordon.

python -m benchmarks.window LOG.swf [NODES [RACK [WEEKS]]]

The log's first weeks are replayed, with a window of four hours at the end of each. The cordon is set as long before the
window as the longest estimate in the log, since nothing less is sure to empty the rack.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from lahar_api.meta import ObjectMeta, timestamp
from lahar_api.node import Node, NodeSpec
from lahar_api.pod import Pod
from lahar_api.reservation import Reservation, ReservationSpec
from lahar_api.run_times import RUNNING_ESTIMATE, annotated_seconds
from lahar_api.selectors import LabelSelector, Requirement
from lahar_simulator.figures import HOUR, figures_of
from lahar_simulator.inputs import policy_of, read_scenario
from lahar_simulator.replay import Replay, Run
from lahar_simulator.work import Scenario

_WEEK, _WINDOW = 7 * 24 * HOUR, 4 * HOUR
Span = tuple[float, float]


class _RackReplay(Replay):
    """Records when each of a rack's nodes is busy, and plays the administrator who cordons it."""

    def __init__(self, scenario: Scenario, rack: list[Node], cordons: Sequence[Span] = ()) -> None:
        super().__init__(scenario, policy_of(None, scenario, print)[1])
        self.busy: list[Span] = []
        self._rack, self._cordons = {node.key: node for node in rack}, cordons
        self._since: dict[str, float] = {}
        self._moments = sorted([*self._moments, *(time for span in cordons for time in span)])

    def settle(self) -> None:
        spec = NodeSpec(unschedulable=any(start <= self.now < end for start, end in self._cordons))
        for node in [each for each in self._rack.values() if each.spec != spec]:
            self._rack[node.key] = structs.replace(node, spec=spec)
            self._scheduler.observe(self._rack[node.key])
        super().settle()

    def _put(self, run: Run, pod: Pod) -> None:
        super()._put(run, pod)
        if pod.spec.node_name in self._rack:
            self._since[pod.key] = self.now

    def _remove(self, run: Run, pod: Pod) -> None:
        super()._remove(run, pod)
        if pod.key in self._since:
            self.busy.append((self._since.pop(pod.key), self.now))

    def use_in(self, spans: Sequence[Span]) -> float:
        used = sum(max(0, min(end, to) - max(start, since)) for start, end in spans for since, to in self.busy)
        return used / len(self._rack) / sum(end - start for start, end in spans)


def measure(log: Path, nodes: int, rack_size: int, weeks: int) -> tuple[float, dict[str, tuple[float, ...]]]:
    """Return the cordon's lead and, for each way: the use within that lead and in the windows, the wait, evictions."""
    scenario = read_scenario([log], nodes, {"cpu": "1"}, print)
    lead = max(annotated_seconds(each.group, RUNNING_ESTIMATE) or 0 for each in scenario.work)
    starts = [_WEEK * (week + 1) for week in range(weeks)]
    scenario = replace(scenario, work=[each for each in scenario.work if each.submitted < starts[-1] + _WINDOW])
    rack = [each for each in scenario.setting if isinstance(each, Node)][:rack_size]
    selector = LabelSelector({}, (Requirement("kubernetes.io/hostname", "In", tuple(node.key for node in rack)),))
    windows = [
        Reservation(ObjectMeta(str(start), uid=str(start)), ReservationSpec(timestamp(start), f"{_WINDOW}s", selector))
        for start in starts
    ]
    replays = {
        "No maintenance": _RackReplay(scenario, rack),
        "Reservation": _RackReplay(replace(scenario, setting=[*scenario.setting, *windows]), rack),
        "Cordon": _RackReplay(scenario, rack, [(start - lead, start + _WINDOW) for start in starts]),
    }
    results: dict[str, tuple[float, ...]] = {}
    for name, replay in replays.items():
        replay.run()
        figures = figures_of(name, scenario, replay)
        before = replay.use_in([(start - lead, start) for start in starts])
        during = replay.use_in([(start, start + _WINDOW) for start in starts])
        results[name] = before, during, figures.mean_wait_hours or 0, figures.evicted_pods
    return lead, results


def main(log: Path, nodes: int = 100, rack_size: int = 16, weeks: int = 10) -> None:
    lead, results = measure(log, nodes, rack_size, weeks)
    print(f"{'':16}{f'Use, {lead / HOUR:.0f} h before':>18}{'In the window':>15}{'Mean wait':>11}{'Evicted':>9}")
    for name, (before, during, wait, evicted) in results.items():
        print(f"{name:16}{before:18.1%}{during:15.1%}{wait:9.2f} h{evicted:9}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
