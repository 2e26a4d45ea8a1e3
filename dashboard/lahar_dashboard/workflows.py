"""How a JobFlow or a CronJob stands. Each is judged by its own status, and by the rows of its Jobs."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from lahar_api.cronjob import CronJob
from lahar_api.jobflow import JobFlow
from lahar_api.kinds import CRON_JOB, JOB_FLOW, Kind
from lahar_api.meta import Object
from lahar_api.people import person_of
from lahar_api.schedules import parse_schedule, parse_zone
from lahar_dashboard.gangs import standing_of
from lahar_dashboard.rows import UNDER_WAY, Row, Standing, id_of, owner_of

_FORESEEN_SECONDS = 10 * 366 * 86400  # A schedule with no run within this has none at all, as for 30 February.


class StepView(msgspec.Struct, frozen=True):
    name: str
    after: Sequence[str]
    depth: int
    phase: str
    standing: Standing
    job: str  # The ID of its Job, while that exists.


def flow_row(flow: JobFlow, jobs: Sequence[Row]) -> Row:
    state = flow.status.state
    row = replace(
        _row(JOB_FLOW, flow, state.phase or "Pending", "waiting"),
        queue=jobs[0].queue if jobs else "",
        progress=(len(flow.status.completed_jobs), len({step.name for step in flow.spec.flows})),
        cause=state.reason,
        message=state.message,
    )
    if state.phase == "Succeed":
        return replace(row, phase="Succeeded", standing="completed")
    if state.phase == "Failed":
        return replace(row, standing="failed")
    if state.reason:  # The controller gives one only for what will not pass by itself.
        return replace(row, phase="Stuck", standing="troubled")
    for standing in ("troubled", "running", "waiting"):
        if job := next((job for job in jobs if job.standing == standing), None):
            message = f"Job {job.name}: {job.message}" if job.message else f"Job {job.name} is {job.phase}"
            return replace(row, standing=job.standing, cause=job.cause, message=message, remedy=job.remedy)
    return row


def steps_of(flow: JobFlow, jobs: Sequence[Row]) -> list[StepView]:
    needs = {step.name: step.depends_on.targets for step in flow.spec.flows}
    by_name = {job.name: job for job in jobs}

    def view(name: str, depth: int) -> StepView:
        if job := by_name.get(flow.job_name(name)):
            return StepView(name, needs[name], depth, job.phase, job.standing, job.id)
        record = flow.status.conditions.get(flow.job_name(name))
        phase = (record.phase or "Pending") if record else "Not started"
        return StepView(name, needs[name], depth, phase, standing_of(phase), "")

    return [view(name, depth) for name, depth in _depths(needs).items()]


def cron_row(cron: CronJob, jobs: Sequence[Row], now: float) -> Row:
    spec = cron.spec
    schedule_in_words = f"{spec.schedule} in {spec.time_zone or 'UTC'}"
    row = replace(
        _row(CRON_JOB, cron, "Scheduled", "scheduled"), queue=spec.job_template.spec.queue, message=schedule_in_words
    )
    if spec.suspend:
        return replace(row, phase="Suspended", standing="stopped")
    try:
        schedule = parse_schedule(spec.schedule, parse_zone(spec.time_zone))
    except ValueError as error:
        return replace(
            row, phase="Stuck", standing="troubled", cause="InvalidSchedule", message=f"Nothing runs: {error}"
        )
    last = cron.status.last_schedule_time
    due = schedule.after(int(now), int(last.timestamp() if last else cron.metadata.created))
    row = replace(row, expected_start=due if due - now < _FORESEEN_SECONDS else None)
    ended = max((job for job in jobs if job.standing not in UNDER_WAY), key=lambda job: job.created, default=None)
    if ended and ended.standing == "failed":
        message = f"its last Job, {ended.name}, has failed: {ended.message}"
        return replace(row, standing="troubled", cause="JobFailed", message=message)
    return row


def _row(kind: Kind[Object], obj: Object, phase: str, standing: Standing) -> Row:
    meta = obj.metadata
    return Row(
        id=id_of(kind, obj.key),
        uid=meta.uid,
        kind=kind.name,
        name=meta.name,
        namespace=meta.namespace,
        user=person_of(obj),
        created=meta.created,
        phase=phase,
        standing=standing,
        owner=owner_of(obj),
    )


def _depths(needs: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Put each step below those that it waits for. Steps that wait for each other, in a stuck flow, go last."""
    depths: dict[str, int] = {}
    depth = 0
    while left := [name for name in needs if name not in depths]:
        ready = [name for name in left if all(each in depths or each not in needs for each in needs[name])]
        depths |= dict.fromkeys(ready or left, depth)
        depth += 1
    return depths
