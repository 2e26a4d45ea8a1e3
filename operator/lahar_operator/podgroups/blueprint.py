"""The PodGroup that a pod and its owner ask for."""

from collections.abc import Callable
from dataclasses import dataclass

from lahar_api import keys
from lahar_api.devices import SAME_DEVICES
from lahar_api.meta import INT32_MAX, Object
from lahar_api.moves import MOVABLE
from lahar_api.pod import Pod
from lahar_api.podgroup import NetworkTopology, PodGroupSpec
from lahar_api.quantities import format_amounts
from lahar_api.requests import quota_usage
from lahar_api.run_times import RUNNING_ESTIMATE

MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier"
COPIED_LABELS = (keys.PREEMPTABLE, keys.COOLDOWN_TIME)


@dataclass(frozen=True)
class Blueprint:
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: PodGroupSpec
    warnings: list[str]


def is_copied_annotation(key: str) -> bool:
    return key in (RUNNING_ESTIMATE, MOVABLE, SAME_DEVICES) or (key.startswith("volcano.sh/") and key != keys.ANCHOR)


def blueprint(pod: Pod, owner: Object | None, default_queue: str, lower: Callable[[int], int] = int) -> Blueprint:
    """`lower` turns the stated minimum into the one that holds now."""
    own, inherited = pod.metadata.annotations, owner.metadata.annotations if owner else {}
    warnings: list[str] = []
    members = _count(inherited, MIN_MEMBER, warnings)
    members = 1 if members is None else lower(members)
    budget = keys.JDB_MIN_AVAILABLE if keys.JDB_MIN_AVAILABLE in own else keys.JDB_MAX_UNAVAILABLE
    return Blueprint(
        labels={key: pod.metadata.labels[key] for key in COPIED_LABELS if key in pod.metadata.labels},
        annotations={key: value for key, value in inherited.items() if is_copied_annotation(key)}
        | {key: own[key] for key in (*COPIED_LABELS, keys.REVOCABLE_ZONE, budget) if key in own},
        spec=PodGroupSpec(
            min_member=members,
            min_resources=format_amounts({name: amount * members for name, amount in quota_usage(pod).items()}),
            queue=own.get(keys.QUEUE_OF_POD) or default_queue,
            priority_class_name=pod.spec.priority_class_name,
            network_topology=_topology(own, warnings),
        ),
        warnings=warnings,
    )


def _topology(annotations: dict[str, str], warnings: list[str]) -> NetworkTopology | None:
    if TOPOLOGY_MODE not in annotations and TOPOLOGY_TIER not in annotations:
        return None
    mode = annotations.get(TOPOLOGY_MODE, "hard")
    if mode.lower() not in ("hard", "soft"):
        warnings.append(f"{TOPOLOGY_MODE} is {mode[:40]!r}, not hard or soft; hard is used")
    return NetworkTopology("soft" if mode.lower() == "soft" else "hard", _count(annotations, TOPOLOGY_TIER, warnings))


def _count(annotations: dict[str, str], key: str, warnings: list[str]) -> int | None:
    text = annotations.get(key)
    if text is None:
        return None
    if text.isdecimal() and len(text) <= len(str(INT32_MAX)) and int(text) <= INT32_MAX:
        return int(text)
    warnings.append(f"{key} is {text[:40]!r}, not a whole number from 0 to {INT32_MAX}; it is ignored")
    return None
