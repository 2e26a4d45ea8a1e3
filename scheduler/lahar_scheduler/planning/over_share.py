"""A gang that is larger than its queue's whole fair share would never fit in it. In line, it may pass the share."""

import math

from lahar_api.quantities import Amounts
from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.shares.limits import Limit
from lahar_scheduler.state.gangs import Gang


def stretched(limits: list[Limit], needed: Amounts) -> list[Limit]:
    """Return the limits, with each soft one raised so that the gang fits once its pool holds nothing else."""
    return [_raised(each, needed[each.resource]) if _too_low(each, needed) else each for each in limits]


def may_start_from(handle: Handle, gang: Gang, limits: list[Limit], needed: Amounts) -> float:
    """Return now, unless the gang would pass a share whose queue must first make up for the last one that did."""
    passes = any(_too_low(each, needed) for each in limits)
    times = [hook(gang) for hook in handle.hooks.may_pass_share_from] if passes else []
    return max(handle.cluster.now, min(times, default=math.inf if passes else 0))


def _raised(share: Limit, amount: int) -> Limit:
    return share._replace(amount=amount, explain=lambda gang, _, needed, used: share.explain(gang, share, needed, used))


def _too_low(limit: Limit, needed: Amounts) -> bool:
    return limit.soft and limit.amount < needed.get(limit.resource, 0)
