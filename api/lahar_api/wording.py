"""Counts, lists and hints, as messages write them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_NAMED = 5


def plural(count: int | str, noun: str) -> str:
    return f"{count} {noun}" if count in (1, "1") else f"{count} {noun}s"


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)


def did_you_mean(word: object, choices: Iterable[str], *, likeness: float = 0.7, most: int = 1) -> str:
    """Return the end of a message that names the closest other choices, or nothing if none is alike enough."""
    by_lower_case = {choice.lower(): choice for choice in choices if choice != word}
    near = get_close_matches(str(word).lower(), by_lower_case, n=most, cutoff=likeness)
    return f"; did you mean {' or '.join(by_lower_case[each] for each in near)}?" if near else ""
