"""The list of jobs: filtered here and sent a page at a time, so that its length costs the browser nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import get_args

from lahar_api.kinds import CRON_JOB, JOB, JOB_FLOW, POD, POD_GROUP, QUEUE
from lahar_api.meta import Json
from lahar_client.jobs.listing import other_gangs
from lahar_client.views.claimed_gpus import ClaimedGpus
from lahar_client.views.ordering import natural_order
from lahar_dashboard.choice import Choice, Scope
from lahar_dashboard.events import jobs_with_pod_named
from lahar_dashboard.gangs import BATCH_JOB, gang_id_of, gang_row
from lahar_dashboard.rows import UNDER_WAY, Row, Standing, id_of
from lahar_dashboard.sight import Sight
from lahar_dashboard.workflows import cron_row, flow_row
from lahar_kube.store import Index, Store

PAGE_SIZE = 50
LISTED_KINDS = (JOB, POD_GROUP, JOB_FLOW, CRON_JOB)

_PODS_BY_NAME = Index(POD, lambda pod: [pod.metadata.name])


def all_rows(store: Store, now: float) -> dict[str, Row]:
    """Return them by ID: what is under way, then what is scheduled, then the rest, and of each the newest first."""
    queues, claimed = {queue.key: queue for queue in store.all(QUEUE)}, ClaimedGpus.in_store(store)
    rows = [gang_row(store, job, queues, claimed, now) for job in store.all(JOB)]
    made_by = defaultdict(list)
    for job, row in zip(store.all(JOB), rows, strict=True):
        made_by[job.metadata.controller_uid].append(row)
    rows += (gang_row(store, group, queues, claimed, now) for group in other_gangs(store.all(POD_GROUP)))
    rows += (flow_row(flow, made_by[flow.metadata.uid]) for flow in store.all(JOB_FLOW))
    rows += (cron_row(cron, made_by[cron.metadata.uid], now) for cron in store.all(CRON_JOB))

    def order(row: Row) -> tuple[object, ...]:
        return row.standing not in UNDER_WAY, row.standing != "scheduled", -row.created, natural_order(row.name), row.id

    return {row.id: row for row in sorted(rows, key=order)}


def page_of(store: Store, every: Mapping[str, Row], sight: Sight, choice: Choice, scope: Scope) -> Json:
    """The counts leave out the choice of a standing, so that they tell what each would show."""
    rows = [row for row in every.values() if scope.holds(row.queue, row.user)]
    if search := choice.search.strip().casefold():
        rows = _found(store, rows, search)
    counts = Counter(row.standing for row in rows)
    standing = choice.standing if choice.standing in get_args(Standing) else ""
    rows = [row for row in rows if standing in ("", row.standing)]
    page = min(choice.page_number, max(len(rows) - 1, 0) // PAGE_SIZE)
    on_page = rows[page * PAGE_SIZE :][:PAGE_SIZE]
    elsewhere = set(choice.shown.split(",")) - {row.uid for row in on_page}
    return {
        "counts": dict(counts),
        "standing": standing,
        "matching": len(rows),
        "page": page,
        "pageSize": PAGE_SIZE,
        "rows": on_page,
        "elsewhere": [row for row in every.values() if row.uid in elsewhere],
        "loading": sight.is_loading(*LISTED_KINDS),
        "notes": _notes(sight),
    }


def _found(store: Store, rows: Iterable[Row], search: str) -> list[Row]:
    """An exact name comes first, then the job of a pod with that name, and then whatever has all the words."""
    words, pod = search.split(), search.removeprefix("pod/")
    of_pod = {gang_id_of(each) for each in store.find(_PODS_BY_NAME, pod)}
    of_pod = of_pod or {id_of(JOB, job.key) for job in jobs_with_pod_named(store, pod)}

    def rank(row: Row) -> int | None:
        names = (row.name, f"{row.namespace}/{row.name}", f"{row.kind.casefold()}/{row.name}", *row.aliases)
        if search in names:
            return 0
        if row.id in of_pod:
            return 1
        if search in row.name:
            return 2
        owner = row.owner.name if row.owner else ""
        text = " ".join((names[1], row.kind, owner, row.user, row.queue, row.phase, row.cause, row.message)).casefold()
        return 3 if all(word in text for word in words) else None

    ranked = [(place, row) for row in rows if (place := rank(row)) is not None]
    return [row for _, row in sorted(ranked, key=lambda pair: pair[0])]


def _notes(sight: Sight) -> list[str]:
    notes = (
        sight.gap(POD_GROUP, "the scheduler's reasons and other workloads are missing"),
        sight.gap(JOB_FLOW, "they are missing here"),
        sight.gap(CRON_JOB, "they are missing here"),
        sight.gap(BATCH_JOB, "each is judged by its last pod"),
    )
    return [note for note in notes if note]
