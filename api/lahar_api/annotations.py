"""Every `lahar.sh/` key, and Volcano's annotations that hold JSON: how each is parsed, and where it is read.

Admission and `lahar lint` refuse a value that does not parse. They warn of a key that is unlisted or out of place.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import msgspec

from lahar_api import access, accounts, keys, moves, people, run_times
from lahar_api.devices import SAME_DEVICES
from lahar_api.quantities import Amounts, ResourceList, parse_amounts

PREFIX = "lahar.sh/"
NODE_GROUP_LIMITS = "volcano.sh/nodegroup-resource-limits"
STRATEGY_WEIGHTS = "volcano.sh/resource-strategy-weight"

_WEIGHTS = msgspec.json.Decoder(dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e6)]])


class Key(NamedTuple):
    parse: Callable[[str], object] = str  # Raises ValueError, with a message that says what to write.
    on: tuple[str, ...] = ()  # The kinds on which it has an effect, with "Pod" for a pod template too. Empty for any.
    label: bool = False  # It is a label, and not an annotation.


def parse_node_group_limits(text: str) -> dict[str, Amounts]:
    try:
        stated = msgspec.json.decode(text, type=dict[str, ResourceList])
        return {group: parse_amounts(amounts) for group, amounts in stated.items()}
    except ValueError as error:
        raise ValueError(f'must be JSON such as {{"group-a": {{"cpu": "8"}}}}: {error}') from error


def parse_strategy_weights(text: str) -> dict[str, float]:
    try:
        return _WEIGHTS.decode(text or "{}")
    except ValueError as error:
        raise ValueError(f'must be a map such as {{"cpu": 2, "memory": 1}}: {error}') from error


def _parse_flag(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError('must be "true" or "false"')
    return text == "true"


KEYS: dict[str, Key] = {
    # Run times
    run_times.RUNNING_ESTIMATE: Key(run_times.parse_run_time, on=("Job", "PodGroup")),
    run_times.MAX_RUN_TIME: Key(run_times.parse_run_time, on=("Job",)),
    run_times.DEFAULT_MAX_RUN_TIME: Key(run_times.parse_run_time, on=("Queue",)),
    run_times.MAX_RUN_TIME_CEILING: Key(run_times.parse_run_time, on=("Queue",)),
    # People
    access.ALLOWED_NAMESPACES: Key(access.parse_namespaces, on=("Queue",)),
    access.ALLOWED_GROUPS: Key(access.parse_names, on=("Queue",)),
    access.MAX_PRIORITY: Key(access.parse_priority, on=("Queue",)),
    people.USER_CAPABILITY: Key(people.parse_user_capability, on=("Queue",)),
    people.USER_MAX_JOBS: Key(people.parse_user_max_jobs, on=("Queue",)),
    people.HELD_BY: Key(on=("Job",)),
    people.TOP: Key(people.parse_moment, on=("Job",)),
    # Placement
    NODE_GROUP_LIMITS: Key(parse_node_group_limits, on=("Queue",)),
    STRATEGY_WEIGHTS: Key(parse_strategy_weights, on=("Pod",)),
    SAME_DEVICES: Key(_parse_flag, on=("Job", "PodGroup")),
    moves.MOVABLE: Key(_parse_flag, on=("Job", "PodGroup", "Queue")),
    # Written by Lahar
    moves.LAST_MOVE: Key(),
    keys.RELEASED_PODS: Key(),
    keys.DIRECT_START: Key(on=("Pod",)),
    accounts.NAMESPACE: Key(on=("Queue",)),
    accounts.DAY: Key(label=True),
    people.SUBMITTED_BY: Key(on=("Job", "PodGroup", "CronJob", "JobFlow")),
    people.SUBMITTER_GROUPS: Key(on=("CronJob", "JobFlow")),
    # The sandbox and the simulator, which check the values themselves: a real cluster does not read them.
    "lahar.sh/simulated-start-delay": Key(on=("Pod",)),
    "lahar.sh/simulated-run-time": Key(on=("Pod",)),
    "lahar.sh/simulated-exit-code": Key(on=("Pod",)),
    "lahar.sh/simulated-stop-delay": Key(on=("Pod",)),
    "lahar.sh/simulated-stop-exit-code": Key(on=("Pod",)),
    "lahar.sh/simulated-submit-after": Key(on=("Job",)),
    "lahar.sh/simulated-kubelet": Key(on=("Node",)),
    "lahar.sh/rack": Key(label=True),
    "lahar.sh/spine": Key(label=True),
}
