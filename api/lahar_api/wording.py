"""Counts and lists, as messages write them."""

from collections.abc import Sequence

_MOST_NAMED = 5


def plural(count: int | str, noun: str) -> str:
    return f"{count} {noun}" if count in (1, "1") else f"{count} {noun}s"


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
