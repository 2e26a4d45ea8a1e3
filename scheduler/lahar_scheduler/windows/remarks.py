"""A gang that lacks nodes anyway is told of the Reservations that keep more of them from it."""

import numpy as np
from msgspec.structs import replace

from lahar_api.podgroup import Wait
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.feasible_nodes import usable_rows
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.windows.window import Window

_FOR_WANT_OF_NODES = (Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.DEVICES)


def with_windows(handle: Handle, gang: Gang, wait: Wait) -> Wait:
    windows = [each for each in handle.cluster.withheld.whole_nodes if isinstance(each, Window)]
    if not (windows and wait.cause in _FOR_WANT_OF_NODES):
        return wait
    samples = {member.signature: member for member in gang.members.pending}.values()
    in_the_way = [
        each
        for each in windows
        if each.restrains(gang) and usable_rows(handle, samples, np.array(sorted(each.rows), np.intp)).size
    ]
    if not in_the_way:
        return wait
    first = min(in_the_way, key=lambda each: (each.start, each.name))
    others = f" (and {plural(len(in_the_way) - 1, 'more reservation')})" * (len(in_the_way) > 1)
    return replace(wait, message=f"{wait.message}; {first.keeps_out(gang)}{others}")
