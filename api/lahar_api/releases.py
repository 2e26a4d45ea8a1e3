"""The pods of a gang's latest release, as its PodGroup's annotation `keys.RELEASED_PODS` lists them.

An entry is one pod, `name:uid`, or many of a task, `job-task:0-3+7:time`: those with these indexes that were created
by that second. An object's annotations may hold only 256 KiB, which is too little for a UID of each pod.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from lahar_api.indexes import format_indexes, parse_indexes
from lahar_api.kinds import JOB
from lahar_api.pod import Pod

# The newest pods go by UID, because a replacement could be created in the same second as one of them.
_MOST_BY_UID = 500


class Release(NamedTuple):
    names: set[str]
    uids: set[str]
    created_by: dict[str, int]  # By the name of a pod that is listed without its UID.

    def has(self, pod: Pod) -> bool:
        meta = pod.metadata
        return meta.uid in self.uids or meta.created <= self.created_by.get(meta.name, -1)


def format_release(pods: Iterable[Pod]) -> str:
    """Only the job controller reads this, so of the older pods only a Job's are listed."""
    in_order = sorted((pod.metadata for pod in pods), key=lambda meta: meta.created)
    older, newest = in_order[:-_MOST_BY_UID], in_order[-_MOST_BY_UID:]
    indexes = defaultdict(list)
    for meta in older:
        prefix, _, index = meta.name.rpartition("-")
        if index.isdecimal() and JOB.is_target_of(meta.controller):
            indexes[prefix].append(int(index))
    ranges = (
        f"{prefix}:{format_indexes(some).replace(',', '+')}:{older[-1].created:.0f}" for prefix, some in indexes.items()
    )
    return ",".join((*(f"{meta.name}:{meta.uid}" for meta in newest), *ranges))


def parse_release(text: str, replicas: Mapping[str, int]) -> Release:
    """`replicas` has the size of each task, by `job-task`. Users can edit the text: malformed entries are left out."""
    by_uid, ranges = [], {}
    for entry in text.split(","):
        match entry.split(":"):
            case [name, uid]:
                by_uid.append((name, uid))
            case [prefix, indexes, time] if prefix in replicas:
                ranges[prefix] = indexes.replace("+", ","), time
    created_by: dict[str, int] = {}
    for prefix, (indexes, time) in ranges.items():
        with suppress(ValueError):
            names = (f"{prefix}-{index}" for index in parse_indexes(indexes, below=replicas[prefix]))
            created_by |= dict.fromkeys(names, int(time))
    return Release({*created_by, *(name for name, _ in by_uid)}, {uid for _, uid in by_uid}, created_by)
