"""`lahar jobs`."""

import time
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from msgspec.structs import replace

from lahar_api.job import Job
from lahar_api.kinds import JOB, POD_GROUP, QUEUE, Kind
from lahar_api.meta import Object, key_of
from lahar_api.podgroup import PodGroup
from lahar_api.replicas import group_key
from lahar_cli.jobs.wording import HEADER, list_row
from lahar_cli.options import Format
from lahar_cli.printing import Row, note, print_change, print_data, print_table, widths_of
from lahar_client.connection import Connection, if_allowed
from lahar_client.following import follow
from lahar_client.views.explanations import Explanation, explain_job

# Room for the rows that a watch will add.
_WIDEST = ("n" * 16, "q" * 10, "Terminating", "", "9m59s", "")


@dataclass(frozen=True)
class Listing:
    names: frozenset[str]
    queue: str
    labels: str
    output: Format | None

    async def show(self, connection: Connection) -> None:
        jobs = await connection.all(JOB, labels=self.labels)
        await self._check_names(connection, jobs)
        views = self._views(jobs, await if_allowed(connection.all(POD_GROUP)) or ())
        if self.output:
            print_data({"items": views}, self.output)
        elif views:
            print_table([_with_namespace(connection, "NAMESPACE", HEADER), *_rows(connection, views)])
        else:
            note(f"No jobs found in namespace {connection.namespace}." if connection.namespace else "No jobs found.")

    async def watch(self, connection: Connection) -> None:
        if self.names or self.queue:
            await self._check_names(connection, await connection.all(JOB, labels=self.labels))
        kinds: dict[Kind[Object], str] = {JOB: self.labels}
        if await if_allowed(connection.check_listable(POD_GROUP)):
            kinds[POD_GROUP] = ""
        shown: dict[str, Explanation] = {}
        widths: list[int] = []
        async with aclosing(follow(connection, kinds)) as stores:
            async for store in stores:
                views = self._views(store.all(JOB), store.all(POD_GROUP))
                before, shown = shown, {key_of(view.namespace, view.name): view for view in views}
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

    async def _check_names(self, connection: Connection, jobs: Sequence[Job]) -> None:
        """A mistyped job or queue must not pass for one that has nothing to show."""
        if missing := sorted(self.names - {job.metadata.name for job in jobs}):
            raise await connection.not_found(JOB, missing[0])
        if self.queue and not any(job.spec.queue == self.queue for job in jobs):
            await if_allowed(connection.require(QUEUE, self.queue))

    def _as_printed(self, view: Explanation | None) -> object:
        return view if self.output or not view else list_row(view, now=0)

    def _views(self, jobs: Iterable[Job], groups: Iterable[PodGroup]) -> list[Explanation]:
        by_key, names = {group.key: group for group in groups}, self.names
        chosen = [
            job for job in jobs if self.queue in ("", job.spec.queue) and (not names or job.metadata.name in names)
        ]
        chosen.sort(key=lambda job: (job.metadata.namespace, job.metadata.name))
        return [explain_job(job, by_key.get(group_key(job))) for job in chosen]


def _deleted(view: Explanation) -> Explanation:
    return replace(view, phase="Deleted", waiting=False, cause="", message="", remedy="", estimated_start=None)


def _rows(connection: Connection, views: Sequence[Explanation]) -> list[Row]:
    now = time.time()
    return [_with_namespace(connection, view.namespace, list_row(view, now)) for view in views]


def _with_namespace(connection: Connection, namespace: str, row: Row) -> Row:
    return row if connection.namespace else (namespace, *row)
