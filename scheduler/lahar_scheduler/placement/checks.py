"""The result of one filter."""

from collections.abc import Iterable
from typing import NamedTuple

from lahar_scheduler.causes import Cause
from lahar_scheduler.state.nodes import Mask


class Check(NamedTuple):
    cause: Cause
    refusal: str  # Said of the nodes that do not pass.
    passes: Mask
    about_the_pod: bool = False  # No node could pass, and the refusal is a sentence of its own.


def passing(checks: Iterable[Check], start: Mask) -> Mask:
    for check in checks:
        start = start & check.passes
    return start
