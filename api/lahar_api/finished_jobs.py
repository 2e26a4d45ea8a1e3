"""The log's line for a job that has finished, which `lahar simulate` replays."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from lahar_api.meta import Count
from lahar_api.quantities import ResourceList

RECORD = "finished-job"  # The line's key `record`, by which it is found among others.
LONGEST_SECONDS = 100 * 365 * 86400

Seconds = Annotated[float, Meta(ge=0, le=LONGEST_SECONDS)]


class Pods(msgspec.Struct, frozen=True):
    count: Count
    requests: ResourceList  # Of each.


class FinishedJob(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    namespace: str
    name: str
    uid: str
    queue: str
    user: str
    phase: str = ""
    submitted: datetime
    started: datetime | None = None
    finished: datetime | None = None
    run_seconds: Seconds  # 0 if it never ran.
    estimate_seconds: Seconds | None = None
    priority_class_name: str = ""
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    min_available: Count
    pods: list[Pods]
