"""Wait on conditions, never for a fixed time."""

import itertools
import time

import pytest

_TRUTHY = object()


def eventually(look, what="", *, equals=_TRUTHY, seconds=20):
    """Return the first value of `look()` that is truthy, or equal to `equals`. A failure shows the last one."""
    __tracebackhide__ = True
    for _ in _ticks(seconds):
        value = look()
        if _holds(value, equals):
            return value
    pytest.fail(f"not within {seconds} s: {_describe(what, value, equals)}")


def steadily(look, what="", *, equals=_TRUTHY, seconds=1):
    """Check that something stays true. It costs its whole time, so first wait for a sign that Lahar has decided."""
    __tracebackhide__ = True
    for _ in _ticks(seconds):
        value = look()
        if not _holds(value, equals):
            pytest.fail(f"did not stay true: {_describe(what, value, equals)}")


def _ticks(seconds):
    deadline = time.monotonic() + seconds
    for count in itertools.count(1):
        yield
        if time.monotonic() > deadline:
            return
        time.sleep(min(0.01 * count, 0.1))


def _holds(value, equals):
    return bool(value) if equals is _TRUTHY else value == equals


def _describe(what, value, equals):
    return f"{what} (saw {value!r}{'' if equals is _TRUTHY else f', expected {equals!r}'})"
