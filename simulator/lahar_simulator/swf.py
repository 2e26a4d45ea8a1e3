"""Logs in the Standard Workload Format, as gangs with a pod of one CPU for each processor."""

import math
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

from lahar_api import keys
from lahar_api.finished_jobs import LONGEST_SECONDS
from lahar_api.limits import MAX_REPLICAS
from lahar_api.meta import ObjectMeta, timestamp
from lahar_api.people import SUBMITTED_BY
from lahar_api.pod import Container, Pod, PodSpec, Resources
from lahar_api.podgroup import PodGroup, PodGroupSpec
from lahar_api.quantities import CPU
from lahar_api.run_times import RUNNING_ESTIMATE
from lahar_client.manifests import ManifestError
from lahar_simulator.work import Work

_NAMESPACE = "log"
_COLUMNS = {"submit time": 1, "run time": 3, "processors used": 4, "processors asked for": 7, "time estimate": 8}
_FIELDS = 18
_USER, _QUEUE = 11, 14
_START = re.compile(r"\s*(#.*\n\s*)*(;|\d+[ \t]+-?\d)")
_ONE_CPU = PodSpec((Container("main", resources=Resources({CPU: "1"})),), scheduler_name=keys.SCHEDULER_NAME)


@dataclass(frozen=True, slots=True)
class _Pods:
    group: str
    count: int

    def __iter__(self) -> Iterator[Pod]:
        annotations = {keys.GROUP_NAME: self.group}
        for index in range(self.count):
            name = f"{self.group}-{index}"
            yield Pod(ObjectMeta(name, _NAMESPACE, uid=name, annotations=annotations), _ONE_CPU)


def is_log(text: str) -> bool:
    return bool(_START.match(text))


def read_log(text: str, file: str, start: float, prefix: str, queues: Set[str]) -> tuple[list[Work], int]:
    """Return the jobs, their run times cut at their estimates, and how many had no run time or no size.

    A log's queues are mostly classes of run time, and not teams with a share. So they count only if among `queues`.
    """
    work, left_out = [], 0
    for number, line in enumerate(text.split("\n"), 1):  # `splitlines` would also split at what a comment may hold.
        if not (fields := line.partition(";")[0].partition("#")[0].split()):
            continue
        try:
            submitted, run_time, used, asked, estimate = _read(fields)
        except ValueError as error:
            raise ManifestError(file, number, str(error)) from error
        size = int(asked if asked > 0 else used)
        if run_time <= 0 or size <= 0:
            left_out += 1
            continue
        name = f"{prefix}{number:08}"  # Ties go by name, so this keeps the order of the log.
        notes = {RUNNING_ESTIMATE: f"{estimate:.3f}s"} if estimate > 0 else {}
        notes |= {SUBMITTED_BY: f"user-{fields[_USER]}"} if fields[_USER] != "-1" else {}
        queue = f"queue-{fields[_QUEUE]}" if f"queue-{fields[_QUEUE]}" in queues else keys.DEFAULT_QUEUE
        meta = ObjectMeta(name, _NAMESPACE, name, creation_timestamp=timestamp(start + submitted), annotations=notes)
        group = PodGroup(meta, PodGroupSpec(min_member=size, min_resources={CPU: size}, queue=queue))
        run_time = min(run_time, estimate) if estimate > 0 else run_time
        work.append(Work(f"job {fields[0]}", start + submitted, run_time, group, _Pods(name, size)))
    return work, left_out


def _read(fields: list[str]) -> list[float]:
    if len(fields) != _FIELDS:
        raise ValueError(f"a job has {_FIELDS} numbers with spaces between them, and this line has {len(fields)}")
    values = []
    for name, column in _COLUMNS.items():
        try:
            value = float(fields[column])
        except ValueError:
            value = math.nan
        counts = "processors" in name
        lowest, highest = 0 if name == "submit time" else -1, MAX_REPLICAS if counts else LONGEST_SECONDS
        if not lowest <= value <= highest or (counts and not value.is_integer()):
            wanted = f"a {'whole ' * counts}number from {lowest} to {highest:,}"
            raise ValueError(f"column {column + 1}, {name}, is {fields[column][:40]!r} but must be {wanted}")
        values.append(value)
    return values
