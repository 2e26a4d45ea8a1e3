"""The annotations of the action `consolidate`: which jobs may be moved, and the record of a move."""

from datetime import datetime
from typing import Annotated

import msgspec

from lahar_api.meta import Count, Model

MOVABLE = "lahar.sh/movable"
LAST_MOVE = "lahar.sh/last-move"


class LastMove(Model, frozen=True):
    """It is written before the evictions, so that a restarted scheduler holds the same place."""

    time: datetime
    made_room_for: str  # The key of a PodGroup.
    pods: Count  # The move is over once so many of the job's pods are bound or have finished.
    place: dict[str, dict[str, Annotated[int, msgspec.Meta(ge=0, le=2**50)]]]  # Amounts, by node.

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()


def parse_last_move(text: str) -> LastMove:
    return msgspec.json.decode(text, type=LastMove)
