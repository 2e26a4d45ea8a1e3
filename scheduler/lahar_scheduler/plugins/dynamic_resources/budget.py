"""Bounds what one pod's selectors cost on all devices together, and the steps that each takes for a single device.

The cost is counted and not timed, so that verdicts do not vary. A unit is some microseconds.
"""

import math
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T", bound=Sized)

AT_FIRST, FOR_EACH_DEVICE = 100_000, 150
REMEMBERED, EVALUATION, CALL, COMPILATION = 1, 30, 10, 300
CHARACTERS_PER_UNIT = 20


class OverBudgetError(Exception):
    """A pod's selectors are past their bound for all devices together."""


class TooCostly(ValueError):
    """A text, a pattern or the steps for one device are past their bound."""


class Budget:
    def __init__(self) -> None:
        self.left = math.inf  # Administrators' selectors, in classes and taint rules, have no such bound.
        self._steps = self._steps_left = 0
        self.exceeded = ""  # CEL's `||` drops an error, so the bound that was passed for this device is kept here.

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

    def start_device(self, steps: int) -> None:
        self._steps, self._steps_left, self.exceeded = steps, steps, ""

    def loop(self, items: T) -> T:
        self._take_steps(len(items), units=len(items))
        return items

    def call(self, function: Callable[..., object], *arguments: object) -> object:
        self._take_steps(1, units=CALL)
        try:
            return function(*arguments)
        except TooCostly as error:
            self.exceeded = str(error)
            raise

    def _take_steps(self, steps: int, units: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            self.exceeded = f"it may take {self._steps} rounds of loops and calls for one device"
        if self.exceeded:
            raise TooCostly(self.exceeded)
        self.spend(units)


BUDGET = Budget()
