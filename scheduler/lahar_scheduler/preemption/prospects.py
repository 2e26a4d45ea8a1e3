"""What a gang could evict, by sums alone. Admission asks this, before the gang has pods to place."""

from collections.abc import Callable

import numpy as np

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.preemption.attempt import entitlements, may_evict
from lahar_scheduler.preemption.victims import Victims
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.nodes import Floats
from lahar_scheduler.state.transaction import Transaction


def could_evict_enough(
    handle: Handle, gang: Gang, lacking: Floats, freed: Callable[[Gang], Floats], at_most: Callable[[Gang], Floats]
) -> bool:
    """Whether the gang may evict pods that make up for all that lacks. Nothing is changed.

    `freed` is asked about a gang that has just lost pods in a trial. A gang that might do by itself, going by
    `at_most`, is first tried alone, because small victims could use up a queue's excess and so shield a large one.
    """
    if not (handle.policy.evictions and may_evict(handle.cluster, gang, members := list(gang.members.pending))):
        return False
    transaction = Transaction(handle.cluster)
    counted: dict[Gang, Floats] = {}
    total = np.zeros(len(lacking))
    try:
        for eviction, entitlement in entitlements(handle, gang, members, gang.min_resources, elastic=False):
            victims = Victims(handle, transaction, eviction, entitlement, None)
            possible: list[Gang] = []
            for alone in (True, False):
                for theirs in entitlement.victim_gangs(with_elastic=False) if alone else possible:
                    handle.cluster.checkpoint()
                    if alone and (total + at_most(theirs) - counted.get(theirs, 0) < lacking).any():
                        possible.append(theirs)
                        continue
                    mark = transaction.mark()
                    if not sum(map(victims.take, theirs.members)):
                        continue
                    own = freed(theirs)
                    if ((together := total + own - counted.get(theirs, 0)) >= lacking).all():
                        return True
                    if alone:
                        possible.append(theirs)
                        transaction.undo(mark)
                    else:
                        total, counted[theirs] = together, own
        return False
    finally:
        transaction.undo()
