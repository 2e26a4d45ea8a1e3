"""Bounds what one pod's selectors cost on all devices together. Each is bounded for a single device too.

The cost is counted and not timed, so that verdicts do not vary. A unit is some microseconds.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

AT_FIRST, FOR_EACH_DEVICE = 100_000, 150
REMEMBERED, EVALUATION, CALL, COMPILATION = 1, 30, 10, 300
CHARACTERS_PER_UNIT = 20


class OverBudgetError(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self.left = math.inf  # Administrators' selectors, in classes and taint rules, have no such bound.

    @contextmanager
    def enforced(self) -> Iterator[None]:
        self.left = AT_FIRST
        try:
            yield
        finally:
            self.left = math.inf

    def add_devices(self, count: int) -> None:
        self.left += FOR_EACH_DEVICE * count

    def spend(self, units: int) -> None:
        self.left -= units

    def check(self) -> None:
        """It is apart from `spend`, as CEL would swallow an error that is raised within an expression."""
        if self.left < 0:
            raise OverBudgetError


BUDGET = Budget()
