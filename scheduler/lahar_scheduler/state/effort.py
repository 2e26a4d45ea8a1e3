"""Keeps one namespace's failed attempts to about a tenth of the scheduler's time.

A gang that fails only at its last pod costs as much as one that starts, and costs that again whenever capacity is
freed. Work is counted in steps and not timed, so that decisions stay deterministic.
"""

STEPS_PER_SIGNATURE = 20  # Its filters, or its scores, are worked out for all nodes.
STEPS_PER_SPARED_POD = 4  # It is ranked and judged as a victim, and then may not be taken.
PENDING_PODS_PER_STEP = 3  # Each attempt sorts and sifts them all, even if it then tries only one.
_LEAST_STEPS = 1_000  # An attempt that takes fewer is always made.
_SECONDS_PER_STEP = 150e-6  # Ten times what a step takes, roughly.
_BURST_SECONDS = 5.0


class Effort:
    def __init__(self) -> None:
        self._paid_off_at: dict[str, float] = {}  # By namespace.

    def charge(self, namespace: str, steps: int, now: float) -> float:
        """Count a failed attempt, and return when the gang may have its next. A namespace's gangs share the wait."""
        if steps < _LEAST_STEPS:
            return 0.0
        self._paid_off_at = {name: end for name, end in self._paid_off_at.items() if end > now}
        end = self._paid_off_at[namespace] = self._paid_off_at.get(namespace, now) + steps * _SECONDS_PER_STEP
        return end - _BURST_SECONDS
