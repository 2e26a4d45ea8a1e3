"""Spaces out a namespace's large reviews. Each holds the event loop, and the others' are answered in the gaps."""

_LARGE = 1_000  # JSON objects in a review. A job has about ten for each task.
_SECONDS_PER_OBJECT = 20e-6  # About twice what judging one takes.
_LONGEST_WAIT_SECONDS = 3.0


class Pacer:
    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}  # By namespace.

    def wait_for(self, namespace: str, body: bytes, now: float) -> float | None:
        """Return the seconds until the review's turn, or None if that is too long."""
        if (objects := body.count(b"{")) < _LARGE:
            return 0.0
        self._free_at = {name: end for name, end in self._free_at.items() if end > now}
        start = self._free_at.get(namespace, now)
        if start - now > _LONGEST_WAIT_SECONDS:
            return None
        self._free_at[namespace] = start + objects * _SECONDS_PER_OBJECT
        return start - now
