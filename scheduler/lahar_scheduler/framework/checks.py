"""The result of one filter."""

from collections.abc import Callable, Iterable

import msgspec

from lahar_scheduler.causes import Cause
from lahar_scheduler.state.nodes import Mask, Rows


class Check(msgspec.Struct, frozen=True):
    cause: Cause
    refusal: str  # Said of the nodes that do not pass.
    remedy: str
    passes: Mask
    about_the_pod: bool = False  # No node could pass, and the refusal is a sentence of its own.
    detail: Callable[[Rows], str] | None = None  # Adds to the refusal of these rows. Only a reason pays for it.


def passing(checks: Iterable[Check], start: Mask) -> Mask:
    for check in checks:
        start = start & check.passes
    return start
