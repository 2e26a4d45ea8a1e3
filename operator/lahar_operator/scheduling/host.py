"""Calls the scheduler whenever something has changed, or a deadline of its own has come."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from lahar_api.job import Job
from lahar_api.job_defaults import default_scheduler
from lahar_api.kinds import JOB
from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_kube.backoff import backoff
from lahar_kube.backpressure import Batching
from lahar_kube.followed_file import FollowedFile
from lahar_kube.internal_errors import error_counter
from lahar_operator.runtime import Runtime
from lahar_operator.scheduling.applying import Applier
from lahar_operator.scheduling.direct_start import DirectStarter
from lahar_operator.scheduling.dry_runs import DryRuns
from lahar_operator.scheduling.metrics import CYCLES, SchedulerMetrics
from lahar_operator.scheduling.time_slices import TimeSlices
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.framework.handle import Stopwatch
from lahar_scheduler.plan import Decision
from lahar_scheduler.policy import Policy
from lahar_scheduler.profiles import PROFILES
from lahar_scheduler.quarantine import Quarantine
from lahar_scheduler.scheduler import OBSERVED_KINDS, Scheduler

log = logging.getLogger(__name__)

_ERRORS = error_counter("scheduler")

# A new status of a Job or a PodGroup is mostly Lahar's own report. It waits so long for a cycle that has other work.
STATUS_SECONDS = 0.05


class SchedulerHost:
    def __init__(
        self, runtime: Runtime, configuration: Path | str | None, *, queue_gates: bool, direct_start: bool = False
    ) -> None:
        """The configuration is a file, or the name of a profile."""
        self._runtime = runtime
        self._queue_gates = queue_gates
        self._changed = asyncio.Event()
        self._later: asyncio.TimerHandle | None = None
        self._quarantine = Quarantine()
        self._slices = TimeSlices()
        self._batching = Batching(runtime.writer.backpressure)
        self._stopwatch = Stopwatch(time.perf_counter)
        if isinstance(configuration, Path):
            file = FollowedFile("scheduler", configuration, parse_configuration)
            runtime.keep_running(lambda: file.follow(self._set_policy))
            self._policy = file.value
        else:
            self._policy = parse_configuration(PROFILES[configuration] if configuration else SHIPPED)
        self._log_warnings()
        default_name = default_scheduler(runtime.scheduler_names)
        self._dry_runs = DryRuns(runtime.store, runtime.writer, default_name, self._observe_admitted)
        self._scheduler = self._from_store()
        self._metrics = SchedulerMetrics(lambda: self._scheduler.cluster, self._stopwatch)
        runtime.collectors.append(self._metrics)
        self._direct = DirectStarter(
            runtime.store, runtime.writer, self._dry_runs, lambda: self._scheduler, self._changed.set
        )
        if direct_start:
            runtime.start_directly = self._direct.start
            self._direct.bind_admission.follow(runtime)
        self._applier = Applier(runtime.store, runtime.writer, OBSERVED_KINDS, self._refused, self._direct)
        runtime.watch_if_served(*(kind for kind in OBSERVED_KINDS if kind.if_absent))
        for kind in OBSERVED_KINDS:
            runtime.listen(kind, self._observe)
        runtime.listen(JOB, self._dry_runs.on_job)  # Second, so that the scheduler knows the job that it is told of.
        for loop in self._dry_runs.loops:
            runtime.keep_running(loop)
        for backlog in self._applier.backlogs:
            runtime.keep_running(backlog.run)
        runtime.keep_running(self._run)

    async def _run(self) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            # Leaving the group waits for the binds under way, which a new scheduler would not know of.
            async with asyncio.TaskGroup() as tasks:
                try:
                    await self._schedule(tasks)
                except Exception:
                    subject = self._quarantine.blame(time.time()) or "a cycle"
                    log.exception("The scheduler failed on %s. It starts again from the cluster's objects", subject)
                    _ERRORS.inc()
            failures = failures + 1 if time.monotonic() - started < 60 else 1
            await asyncio.sleep(backoff(failures, first=1, longest=15))
            self._scheduler = self._from_store()
            self._direct.abandon()

    async def _schedule(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            if delay := self._batching.delay(time.monotonic()):
                await asyncio.sleep(delay)
            self._changed.clear()
            if self._later:
                self._later.cancel()
                self._later = None
            started = time.monotonic()
            await self._slices.run(partial(self._run_cycle, tasks))
            CYCLES.observe((time.monotonic() - started) * 1000)
            deadline = self._scheduler.next_deadline()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if deadline is None else max(deadline - time.time(), 0.002)):
                    await self._changed.wait()

    def _run_cycle(self, tasks: asyncio.TaskGroup) -> None:
        # A step's writes set out at once, unless they would only have to wait.
        after_step = self._slices.checkpoint if self._batching.is_on(time.monotonic()) else self._slices.pause
        for step in self._scheduler.decide(time.time()):
            self._applier.apply(self._in_slices(step), tasks)
            self._metrics.count(self._in_slices(step))
            after_step()

    def _in_slices(self, step: Iterable[Decision]) -> Iterator[Decision]:
        for decision in step:
            self._slices.checkpoint()
            yield decision

    def _from_store(self) -> Scheduler:
        scheduler = Scheduler(
            self._policy,
            names=self._runtime.scheduler_names,
            queue_gates=self._queue_gates,
            quarantine=self._quarantine,
            stopwatch=self._stopwatch,
            checkpoint=self._slices.checkpoint,
        )
        for kind in OBSERVED_KINDS:
            for obj in self._runtime.store.all(kind):
                scheduler.observe(obj)
        for uid, pods in self._dry_runs.answers():
            scheduler.observe_admitted(uid, pods)
        return scheduler

    def _observe(self, old: Object | None, new: Object | None) -> None:
        if new:
            self._scheduler.observe(new)
        elif old:
            self._scheduler.forget(old)
        if not _only_status_differs(old, new):
            self._changed.set()
        elif not (self._changed.is_set() or self._later):
            self._later = asyncio.get_running_loop().call_later(STATUS_SECONDS, self._changed.set)

    def _observe_admitted(self, job_uid: str, pods: Mapping[str, Pod]) -> None:
        self._scheduler.observe_admitted(job_uid, pods)
        self._changed.set()

    def _refused(self, pod: Pod, message: str, of_an_eviction: bool) -> None:
        self._scheduler.refused(pod, message, of_an_eviction)
        self._changed.set()

    def _set_policy(self, policy: Policy) -> None:
        self._policy = policy
        self._log_warnings()
        self._scheduler.set_policy(policy)
        self._changed.set()

    def _log_warnings(self) -> None:
        for warning in self._policy.warnings:
            log.warning("Scheduler configuration: %s", warning.message)


def _only_status_differs(old: Object | None, new: Object | None) -> bool:
    if not (isinstance(old, Job | PodGroup) and isinstance(new, Job | PodGroup)):
        return False
    return old.spec == new.spec and old.metadata.annotations == new.metadata.annotations
