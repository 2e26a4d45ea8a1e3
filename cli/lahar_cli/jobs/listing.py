"""`lahar jobs`."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from msgspec.structs import replace

from lahar_api.kinds import JOB, POD, POD_GROUP, QUEUE, Kind
from lahar_api.meta import Object
from lahar_cli.jobs.wording import HEADER, list_row
from lahar_cli.options import Format
from lahar_cli.printing import Row, note, print_change, print_data, print_table, widths_of
from lahar_client.connection import Connection, if_allowed, if_available
from lahar_client.following import follow
from lahar_client.jobs.finding import claimed_gpus
from lahar_client.jobs.listing import PODS_OF_OTHERS, Choice, gang_views, job_views, other_gangs, read_jobs
from lahar_client.views.claimed_gpus import CLAIM_KINDS, ClaimedGpus
from lahar_client.views.explanations import Explanation

# Room for the rows that a watch will add.
_WIDEST = ("n" * 16, "u" * 10, "q" * 10, "Terminating", "", "", "", "9m59s", "")


@dataclass(frozen=True)
class Listing:
    choice: Choice
    output: Format | None

    async def show(self, connection: Connection) -> None:
        views = self.choice.among(await self._read(connection))
        if self.output:
            # Programs take every item for a Job, so the other gangs have a list of their own.
            jobs, gangs = ([view for view in views if view.kind == kind.name] for kind in (JOB, POD_GROUP))
            print_data({"items": jobs, "podGroups": gangs}, self.output)
        elif views:
            print_table([_with_namespace(connection, "NAMESPACE", HEADER), *_rows(connection, views)])
        else:
            note(f"No jobs found in namespace {connection.namespace}." if connection.namespace else "No jobs found.")

    async def watch(self, connection: Connection) -> None:
        if self.choice.names or self.choice.queue:
            await self._read(connection)
        shown: dict[tuple[str, ...], Explanation] = {}
        widths: list[int] = []
        async with aclosing(self._follow(connection)) as looks:
            async for views in looks:
                before, shown = shown, {(view.kind, view.namespace, view.name): view for view in views}
                changed = [
                    view for key, view in shown.items() if self._as_printed(before.get(key)) != self._as_printed(view)
                ]
                changed += [_deleted(view) for key, view in before.items() if key not in shown]
                if self.output:
                    for view in changed:
                        print_change(view, self.output)
                    continue
                rows = _rows(connection, changed)
                if not widths:
                    rows.insert(0, _with_namespace(connection, "NAMESPACE", HEADER))
                    widths = widths_of([*rows, _with_namespace(connection, "", _WIDEST)])
                print_table(rows, widths)

    async def _read(self, connection: Connection) -> list[Explanation]:
        views, groups = await read_jobs(connection, self.choice.labels)
        if self.choice.labels and other_gangs(groups):
            groups = await connection.all(POD_GROUP, labels=self.choice.labels)
        if gangs := other_gangs(groups):
            pods = await if_allowed(connection.all(POD, labels=PODS_OF_OTHERS)) or ()
            views += gang_views(gangs, pods, await claimed_gpus(connection, pods=pods))
        await self.choice.check(connection, views)
        return views

    async def _follow(self, connection: Connection) -> AsyncGenerator[list[Explanation], None]:
        """One watch of PodGroups serves the jobs whatever their labels, so it cannot also select among other gangs."""
        with_gangs = not (self.output or self.choice.labels)
        extras: dict[Kind[Object], str] = {POD_GROUP: "", QUEUE: "", **({POD: PODS_OF_OTHERS} if with_gangs else {})}
        allowed = {kind: labels for kind, labels in extras.items() if await if_allowed(connection.check_listable(kind))}
        allowed |= {kind: "" for kind in CLAIM_KINDS if await if_available(connection.check_listable(kind))}
        async with aclosing(follow(connection, {JOB: self.choice.labels, **allowed})) as stores:
            async for store in stores:
                queues, claimed = {each.key: each for each in store.all(QUEUE)}, ClaimedGpus.in_store(store)
                views = job_views(store.all(JOB), store.all(POD_GROUP), queues, claimed)
                gangs = gang_views(other_gangs(store.all(POD_GROUP)), store.all(POD), claimed) if with_gangs else []
                yield self.choice.among(views + gangs)

    def _as_printed(self, view: Explanation | None) -> object:
        return view if self.output or not view else list_row(view, now=0)


def _deleted(view: Explanation) -> Explanation:
    gone = replace(view, phase="Deleted", waiting=False, cause="", message="", remedy="")
    return replace(gone, estimated_start=None, seconds_allowed=None)


def _rows(connection: Connection, views: Sequence[Explanation]) -> list[Row]:
    now = time.time()
    return [_with_namespace(connection, view.namespace, list_row(view, now)) for view in views]


def _with_namespace(connection: Connection, namespace: str, row: Row) -> Row:
    return row if connection.namespace else (namespace, *row)
