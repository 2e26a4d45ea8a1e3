"""Sets of replica indexes, written as ranges: `0-3,7`."""

from collections.abc import Iterable
from itertools import groupby

from lahar_api.limits import MAX_REPLICAS


def parse_indexes(text: str) -> set[int]:
    """Raise ValueError for text that `format_indexes` cannot have written."""
    indexes: set[int] = set()
    for part in filter(None, text.split(",")):
        first, _, last = part.partition("-")
        start, end = int(first), int(last or first)
        if not start <= end < MAX_REPLICAS:
            raise ValueError(f"{part!r} is not a range of replica indexes")
        indexes.update(range(start, end + 1))
    return indexes


def format_indexes(indexes: Iterable[int]) -> str:
    ranges = []
    for _, run in groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (index for _, index in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(ranges)
