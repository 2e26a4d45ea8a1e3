"""Learns what admission makes of each job's pods, so that the scheduler's placeholders are like the pods to come.

One dry run serves all jobs of a namespace that share a template. Only a direct start waits for it.
"""

import asyncio
import logging
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.job_defaults import defaulted
from lahar_api.kinds import POD
from lahar_api.meta import Json, Object
from lahar_api.pod import Pod
from lahar_kube.backoff import backoff
from lahar_kube.changes import DryRun
from lahar_kube.errors import ApiError
from lahar_kube.internal_errors import error_counter
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.jobs.intake import validation_error
from lahar_operator.scheduling.sample_pods import (
    Admission,
    admission_of,
    for_any_job,
    sample_pod,
    signature,
    with_amounts,
    without_amounts,
)
from lahar_operator.workqueue import WorkQueue

log = logging.getLogger(__name__)

_ERRORS = error_counter("dry_runs")

RENEWAL_SECONDS = 60.0
RENEWALS_PER_SECOND = 2  # With many distinct templates, each is renewed less often.
STALE_SECONDS = 15.0  # After its renewal was due, an answer serves direct starts for so long.
UNUSED_TEMPLATES = 256  # Remembered after their last job has ended, for the next one.


@dataclass(slots=True, eq=False)
class _Template:
    signature: str
    namespace: str
    task: str
    jobs: set[str] = field(default_factory=set)  # Their UIDs.
    admitted: Pod | None = None
    due_at: float = 0.0
    failures: int = 0
    admission: Admission | None = None  # From the last dry run, if that was whole and its pod can start directly.
    stale_at: float = -math.inf
    distrusted: Admission | None = None  # A pod has not borne this out.
    renewed: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _Followed:
    job: Job
    templates: list[_Template]
    has_news: bool = False  # An answer that the scheduler has not been told.

    @cached_property
    def is_valid(self) -> bool:
        return not validation_error(self.job.spec)


class DryRuns:
    def __init__(
        self, store: Store, writer: Writer, scheduler_name: str, tell: Callable[[str, Mapping[str, Pod]], None]
    ) -> None:
        self._store = store
        self._writer = writer
        self._scheduler_name = scheduler_name
        self._tell = tell
        self._jobs: dict[str, _Followed] = {}
        self._templates: dict[str, _Template] = {}  # By signature.
        self._unused: OrderedDict[str, None] = OrderedDict()
        self._due: dict[str, OrderedDict[str, None]] = {}  # By namespace.
        self._timers = WorkQueue(self._come_due)
        # One dry run at a time for each namespace, so a webhook that hangs holds up only its own.
        self._namespaces = WorkQueue(self._run_next)
        self.loops = self._timers.run, self._namespaces.run

    def answers(self) -> Iterator[tuple[str, Mapping[str, Pod]]]:
        """Yield all that has been told and still holds, for a scheduler that starts afresh."""
        return ((uid, pods) for uid in self._jobs if (pods := self._pods_of(uid)))

    async def admissions(self, job_uid: str, tasks: Collection[str], patience: float) -> dict[str, Admission]:
        """Return the fresh and trusted answers for these tasks. The renewal of a stale one is waited for."""
        followed = self._jobs.get(job_uid)
        templates = [each for each in followed.templates if each.task in tasks] if followed else []
        if followed and _awaits_pods(followed.job) and any(map(_is_stale, templates)):
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    for template in filter(_is_stale, templates):
                        await template.renewed.wait()
        fresh = (each for each in templates if not _is_stale(each) and each.admission != each.distrusted)
        return {each.task: each.admission for each in fresh if each.admission}

    def distrust(self, job_uid: str, task: str, admission: Admission) -> bool:
        """Leave this answer out of `admissions`, and make a new dry run. Return whether it was trusted so far."""
        followed = self._jobs.get(job_uid)
        template = next((each for each in followed.templates if each.task == task), None) if followed else None
        if template is None or admission != template.admission or admission == template.distrusted:
            return False
        template.distrusted, template.stale_at, template.due_at = admission, -math.inf, time.monotonic()
        self._timers.enqueue(template.signature)
        return True

    def on_job(self, old: Job | None, new: Job | None) -> None:
        if old and new and _course(old) == _course(new):
            if followed := self._jobs.get(new.metadata.uid):
                followed.job = defaulted(new, self._scheduler_name)
            return
        if old:
            self._unfollow(old.metadata.uid)
        if new and not (new.finished or new.metadata.deleting):
            self._follow(defaulted(new, self._scheduler_name))
        while len(self._unused) > UNUSED_TEMPLATES:
            del self._templates[self._unused.popitem(last=False)[0]]

    def _follow(self, job: Job) -> None:
        uid, templates = job.metadata.uid, []
        for task in job.spec.tasks:
            key = signature(job, task)
            template = self._templates.get(key) or _Template(key, job.metadata.namespace, task.name)
            self._templates[key] = template
            self._unused.pop(key, None)
            template.jobs.add(uid)
            templates.append(template)
            if _awaits_pods(job):
                self._timers.enqueue(key, template.due_at - time.monotonic())
        self._jobs[uid] = _Followed(job, templates)
        if pods := self._pods_of(uid):
            self._tell(uid, pods)

    def _unfollow(self, uid: str) -> None:
        if followed := self._jobs.pop(uid, None):
            for template in followed.templates:
                template.jobs.discard(uid)
                if not template.jobs:
                    self._unused[template.signature] = None

    def _pods_of(self, uid: str) -> dict[str, Pod]:
        return {template.task: template.admitted for template in self._jobs[uid].templates if template.admitted}

    async def _come_due(self, key: str) -> None:
        if template := self._templates.get(key):
            self._due.setdefault(template.namespace, OrderedDict())[key] = None
            if not template.admitted and not template.failures:
                self._due[template.namespace].move_to_end(key, last=False)  # Before the renewals.
            self._namespaces.enqueue(template.namespace)

    async def _run_next(self, namespace: str) -> None:
        while due := self._due.get(namespace):
            template = self._templates.get(due.popitem(last=False)[0])
            if template and template.due_at <= time.monotonic() + 0.01:
                await self._renew(template)
            elif template:
                self._timers.enqueue(template.signature, template.due_at - time.monotonic())
        self._due.pop(namespace, None)

    async def _renew(self, template: _Template) -> None:
        """A template that no waiting job has is left until one has: `_follow` then sets its timer again."""
        jobs = (self._jobs[uid] for uid in template.jobs)
        if not (job := next((each.job for each in jobs if _awaits_pods(each.job) and each.is_valid), None)):
            return
        task = next(each for each in job.spec.tasks if each.name == template.task)
        before, error, admission = template.admitted, None, None
        try:
            sample = sample_pod(job, task)
            answer = await self._dry_run(sample)
            if isinstance(answer, Pod):
                admission = admission_of(sample, answer, task)
            elif "exceeded quota" in answer.message:
                emptied = await self._dry_run(without_amounts(sample))
                answer = with_amounts(emptied, sample) if isinstance(emptied, Pod) else answer
            if isinstance(answer, ApiError):
                error, found = answer, None if before else self._existing_pod(template)
                template.admitted = for_any_job(found, task) if found else before
            else:
                template.admitted = for_any_job(answer, task)
        except Exception:  # One job must not end the operator.
            log.exception("Cannot make a dry run for task %s of job %s", task.name, job.key)
            _ERRORS.inc()
        if error and not template.failures:
            log.info("The dry run for task %s of job %s was refused: %s", task.name, job.key, error)
        template.failures = template.failures + 1 if error else 0
        # A refusal may pass soon: the RuntimeClass or the service account may be the next object of the same file.
        longest = max(RENEWAL_SECONDS, len(self._templates) / RENEWALS_PER_SECOND)
        pause = backoff(template.failures, first=longest / 60, longest=longest) if error else longest
        template.due_at = time.monotonic() + pause
        template.admission, template.stale_at = admission, template.due_at + STALE_SECONDS
        template.renewed.set()
        template.renewed.clear()
        self._timers.enqueue(template.signature, pause)
        changed = template.admitted != before
        for uid in template.jobs:
            followed = self._jobs[uid]
            followed.has_news |= changed
            # The scheduler judges the whole job again each time, so it is not told until every task has been tried.
            if followed.has_news and (
                all(each.due_at for each in followed.templates) or not _awaits_pods(followed.job)
            ):
                followed.has_news = False
                self._tell(uid, self._pods_of(uid))

    async def _dry_run(self, pod: Json) -> Pod | ApiError:
        replies: list[Object] = []
        if failures := await self._writer.apply([DryRun(POD, pod, replies.append)]):
            return failures[0].error
        assert isinstance(replies[-1], Pod)
        return replies[-1]

    def _existing_pod(self, template: _Template) -> Pod | None:
        """A pod that was made from the template has been through admission too."""
        pods = (pod for uid in template.jobs for pod in self._store.owned_by(POD, uid))
        return next((pod for pod in pods if pod.metadata.labels.get(keys.TASK_NAME) == template.task), None)


def _is_stale(template: _Template) -> bool:
    return template.stale_at <= time.monotonic()


def _course(job: Job) -> object:
    meta = job.metadata
    return meta.uid, meta.generation, meta.deleting, job.finished, _awaits_pods(job)


def _awaits_pods(job: Job) -> bool:
    phase = job.status.state.phase
    if phase == "Running":
        return any(task.dependencies for task in job.spec.tasks)
    return phase in ("", "Pending", "Restarting")
