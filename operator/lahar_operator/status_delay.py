"""How long a status may lag, so that one write tells of many changes. Whatever is not named here goes at once."""

from enum import Enum

SECONDS_PER_REPLICA = 0.002
LONGEST_SECONDS = 5.0


class Lag(Enum):
    """What has changed, with its delay in seconds."""

    POD_ENDED = 0.02  # A policy may have to act on it.
    JOB_COUNTERS = 0.1
    REPORT = 0.5  # Long enough for a gang that starts at once to be reported once, as running.
    QUEUE_COUNTERS = 1.0  # Every job moves them.


def status_delay(lag: Lag, replicas: int = 0) -> float:
    """Working out a job's status costs time for each replica, so a large job does it less often."""
    return min(lag.value + SECONDS_PER_REPLICA * replicas, LONGEST_SECONDS)
