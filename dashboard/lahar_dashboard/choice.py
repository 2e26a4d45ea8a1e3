"""What the user has picked on the page."""

from collections.abc import Sequence

import msgspec

from lahar_client.views.queue_tree import QueueView


class Choice(msgspec.Struct, frozen=True):
    """It comes from the page's address, which anyone can edit. A value that makes no sense counts as absent."""

    view: str = ""
    resource: str = ""
    search: str = ""
    standing: str = ""
    queue: str = ""
    person: str = ""
    page: str = ""
    job: str = ""  # kind/namespace/name
    node: str = ""
    shown: str = ""  # The UIDs of the rows that the page holds in place, with commas between them.

    @property
    def page_number(self) -> int:
        return int(self.page[:9]) if self.page.isdecimal() else 0


class Scope:
    """The queue and the person that are chosen. Every view is narrowed by them."""

    def __init__(self, choice: Choice, queues: Sequence[QueueView]) -> None:
        self._person = choice.person
        self._queues = {choice.queue} - {""}
        for queue in queues:  # Parents come first.
            if queue.parent in self._queues:
                self._queues.add(queue.name)

    def holds(self, queue: str, person: str) -> bool:
        return (not self._queues or queue in self._queues) and self._person in ("", person)
