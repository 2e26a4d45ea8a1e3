"""Sets of replica indexes, written as ranges: `0-3,7`."""

import re
from collections.abc import Collection
from itertools import pairwise

from lahar_api.limits import MAX_REPLICAS

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_indexes(text: str, below: int = MAX_REPLICAS) -> set[int]:
    """Return those `below` a bound. Raise ValueError for text that `format_indexes` cannot have written."""
    indexes: set[int] = set()
    end = -1
    for part in text.split(",") if text else ():
        match = _RANGE.fullmatch(part)
        # Ranges rise, so no text costs more than one pass over the replicas.
        if not match or not end < (start := int(match[1])) <= (end := int(match[2] or start)) < MAX_REPLICAS:
            raise ValueError(f"{part!r} is not a rising range of replica indexes")
        indexes.update(range(start, min(end + 1, below)))
    return indexes


def format_indexes(indexes: Collection[int]) -> str:
    if len(indexes) < 2:
        return "".join(map(str, indexes))
    in_order = sorted(indexes)
    gaps = [(last, first) for last, first in pairwise(in_order) if first != last + 1]
    firsts, lasts = [in_order[0], *(first for _, first in gaps)], [*(last for last, _ in gaps), in_order[-1]]
    ranges = zip(firsts, lasts, strict=True)
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in ranges)
