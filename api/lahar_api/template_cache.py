"""Admission, the scheduler and each run of a reconciler read the same pod template, and many jobs share one."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

import msgspec

from lahar_api.meta import Json

T = TypeVar("T")

_REMEMBERED = 256
_LARGEST_BYTES = 16 << 10  # A template can hold a script of a megabyte.


def once_per_template(read: Callable[[Json], T]) -> Callable[[Json], T]:
    """Callers share the result, and must not change it."""

    @lru_cache(_REMEMBERED)
    def from_text(text: bytes) -> T:
        return read(msgspec.json.decode(text))

    @wraps(read)
    def remembering(template: Json) -> T:
        text = msgspec.json.encode(template)
        return from_text(text) if len(text) <= _LARGEST_BYTES else read(template)

    return remembering
