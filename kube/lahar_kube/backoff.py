"""How long to wait after failures."""

import random


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Double with each failure, with some jitter so that waiters do not all return at once."""
    return min(longest, first * 2.0 ** min(failures - 1, 30)) * random.uniform(0.8, 1.0)
