"""Who is first in line: the highest (wait / estimate)^3 x size, known as WFP, or the oldest once it has waited long."""

import math
from collections.abc import Sequence

from lahar_api.quantities import Amounts
from lahar_scheduler.shares.sizing import dominant_share
from lahar_scheduler.state.gangs import Gang

SHORTEST_ESTIMATE = 60  # A shorter one gains nothing more.
_WITHOUT_ESTIMATE = 24 * 3600


def most_urgent(gangs: Sequence[Gang], total: Amounts, now: float, by_age_after: float) -> tuple[Gang, float]:
    """Return the first of the gangs, which come oldest first, and when another will have overtaken it.

    The cube root of the score grows in a straight line, so that moment is known and nothing need be looked at before.
    """
    oldest, now = gangs[0], math.floor(now)
    if len(gangs) == 1 or now >= oldest.created + by_age_after:
        return oldest, math.inf
    slopes = {gang: _slope(gang, total) for gang in gangs}
    scores = {gang: slope * (now - gang.created) for gang, slope in slopes.items()}
    first = max(gangs, key=scores.__getitem__)
    steeper = (each for each in gangs if slopes[each] > slopes[first])
    gaps = [(scores[first] - scores[each]) / (slopes[each] - slopes[first]) + 1 for each in steeper]
    gaps += [math.ceil(oldest.created + by_age_after - now)] if first is not oldest else []
    return first, now + math.floor(min(gaps)) if gaps else math.inf


def _slope(gang: Gang, total: Amounts) -> float:
    size = dominant_share(gang.min_resources or gang.members.asked, total)
    return math.cbrt(size) / max(SHORTEST_ESTIMATE, gang.estimate or _WITHOUT_ESTIMATE)
