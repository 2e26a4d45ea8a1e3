"""The count of Lahar's own faults, on which an alert rests."""

from prometheus_client import Counter

_ERRORS = Counter("lahar_internal_errors", "Unexpected errors, each logged with its traceback.", ["part"])


def error_counter(part: str) -> Counter:
    """Call it before any error: to Prometheus, a series that begins at 1 has not risen."""
    return _ERRORS.labels(part)
