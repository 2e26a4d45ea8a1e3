"""`lahar queues`."""

import sys
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from lahar_api.kinds import QUEUE
from lahar_api.queue import Queue
from lahar_cli.options import Format
from lahar_cli.printing import note, print_change, print_data, print_table, say
from lahar_cli.queues.drawing import LEGEND, tree_rows
from lahar_client.connection import Connection
from lahar_client.following import follow
from lahar_client.views.queue_tree import QueueView, queue_tree, resources_in

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


@dataclass(frozen=True)
class Listing:
    top: str
    resources: tuple[str, ...]
    output: Format | None

    async def show(self, connection: Connection) -> None:
        views = self._views(await connection.all(QUEUE))
        if self.top and not views:
            raise await connection.not_found(QUEUE, self.top)
        if self.output:
            print_data({"items": [view.to_json() for view in views]}, self.output)
        else:
            self._draw(views)

    async def watch(self, connection: Connection) -> None:
        if self.top:
            await connection.require(QUEUE, self.top)
        shown = None
        async with aclosing(follow(connection, {QUEUE: ""})) as stores:
            async for store in stores:
                if (views := self._views(store.all(QUEUE))) == shown:
                    continue
                if self.output:
                    print_change({"items": [view.to_json() for view in views]}, self.output)
                else:
                    if sys.stdout.isatty():
                        print(_CLEAR_SCREEN, end="")
                    elif shown is not None:
                        say()
                    self._draw(views)
                shown = views

    def _views(self, queues: Iterable[Queue]) -> list[QueueView]:
        views = queue_tree(queues)
        if not self.top:
            return views
        rest = list(dropwhile(lambda view: view.name != self.top, views))
        return [*rest[:1], *takewhile(lambda view: view.depth > rest[0].depth, rest[1:])]

    def _draw(self, views: list[QueueView]) -> None:
        if not views:
            note("No queues found. Lahar makes root and default when it starts.")
            return
        print_table(tree_rows(views, self.resources))
        known = resources_in(views)
        for name in self.resources:
            if not any(name in amounts for view in views for amounts in (view.used, view.deserved, view.limit)):
                note(f"warning: none of these queues has any {name}; try {' or '.join(known)}")
        if sys.stdout.isatty():
            say()
            say(LEGEND)
