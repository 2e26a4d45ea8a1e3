"""A write that got a server error may have happened. Only a read can tell."""

import asyncio
import itertools
from collections.abc import Sequence

from lahar_kube.backoff import backoff
from lahar_kube.changes import Change
from lahar_kube.lanes import Lane
from lahar_kube.writer import Writer


async def read_afresh(writer: Writer, reads: Sequence[Change]) -> None:
    """Repeat the reads until each has had an answer, which is then in the store."""
    for attempt in itertools.count(1):
        reads = [each.change for each in await writer.apply(reads, Lane.URGENT) if each.error.transient]
        if not reads:
            return
        await asyncio.sleep(backoff(attempt, first=0.1, longest=15))
