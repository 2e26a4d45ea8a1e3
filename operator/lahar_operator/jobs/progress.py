"""Takes a job one step on: the status that follows from a Command, a policy or its pods."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from lahar_api.command import Command
from lahar_api.durations import format_duration
from lahar_api.hold_ups import with_hold_up
from lahar_api.job import PARTIAL_RESTARTS, Job
from lahar_api.job_status import JobCondition, JobState, JobStatus, TaskCounts
from lahar_api.kinds import JOB
from lahar_api.meta import timestamp
from lahar_api.podgroup import SCHEDULED, PodGroup
from lahar_api.replicas import pod_name
from lahar_kube.changes import Event
from lahar_operator.jobs import evictions
from lahar_operator.jobs.attempt import Attempt, Replica, is_stopped, release_mark
from lahar_operator.jobs.phases import ON_ACTION, Effect, Facts, Row, next_step
from lahar_operator.jobs.policies import PolicyTimer, failure_of, pending_actions, scope_of, timers_of


@dataclass
class Progress:
    """`status` is what to write. It changes `attempt` to match, which dooms the pods that must then go."""

    job: Job
    attempt: Attempt
    group: PodGroup | None
    now: float
    limit: tuple[float, str] | None = None  # Its maximum run time in seconds, and where that comes from.
    direct_start: bool = False
    status: JobStatus = field(init=False)
    timers: list[PolicyTimer] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def advance(self, command: Command | None) -> None:
        state = self.job.status.state
        self.status = replace(self.job.status, state=replace(state, message=with_hold_up(state.message, ())))
        if not is_stopped(self.status):
            self._record_mishaps()
            unknown = self._is_partly_running
            self.timers = timers_of(self.job, self.attempt, group_unknown=unknown, now=self.now)
            self._set(group_unknown=unknown, last_release=release_mark(self.job, self.group))
        due = [each for each in self.timers if each.due.timestamp() <= self.now]
        # An eviction is answered before the failures that follow from it.
        due.sort(key=lambda each: each.blameless and each.event == "PodFailed")
        if command and self._phase:
            self._obey(command)
        elif timer := next((each for each in due if (self._phase, each.action) in ON_ACTION), None):
            self._act(timer.action, timer.event, timer.describe(self.job), timer)
        elif row := next_step(self._phase, facts := self._facts()):
            self._follow(row, facts)
        elif self.limit and (end := self._out_of_time_at) is not None and end <= self.now:
            message = f"It has run for its maximum of {format_duration(self.limit[0])}, set by {self.limit[1]}"
            self._act("TerminateJob", "MaxRunTimeExceeded", message, None)
        self._count()
        if self.status.below_minimum_since and not self.status.running:
            self._end_stretch()
        self._announce_delays()

    def give_back_pods(self) -> None:
        """They have not started, so this is no restart. The new version tells them from their replacements."""
        if self.attempt.pods:
            self.attempt.tear_down(keep_finished=True)
            self._set(version=self.status.version + 1)
            self._count()

    @property
    def next_deadline(self) -> float | None:
        deadlines = [*(timer.due.timestamp() for timer in self.timers), self._out_of_time_at]
        return min((due for due in deadlines if due is not None and due > self.now), default=None)

    @property
    def _is_partly_running(self) -> bool:
        """A direct start that was cut short is not the job's fault. The scheduler completes it or takes it back."""
        if self.group is None or self.group.status.phase != "Unknown":
            return False
        return not self.direct_start or self.group.status.condition(SCHEDULED) is not None

    @property
    def _out_of_time_at(self) -> float | None:
        """All attempts count. The start of a stretch is stored rounded down, hence the extra second."""
        if not (self.limit and (since := self.status.running_since)):
            return None
        return since.timestamp() + 1 + self.limit[0] - self.status.seconds_run

    @property
    def _phase(self) -> str:
        return self.status.state.phase

    def _set(self, **fields: Any) -> None:
        self.status = replace(self.status, **fields)

    def _record_mishaps(self) -> None:
        self._set(failed_nodes=evictions.failed_nodes(self.status, self.attempt.lifecycle_events))
        if evicted := [each for each in self.attempt.lifecycle_events if each.disruption]:
            record = evictions.record(self.job, evicted, self.now)
            self._set(evictions=record)
            self.events.append(Event(JOB, self.job, "PodEvicted", record.message, warning=True))
            if any(each.pod and not each.pod.metadata.deleting for each in evicted):
                self._disown_doomed_pods()

    def _disown_doomed_pods(self) -> None:
        """Where `retryCount` stays, only a new version keeps them from being taken for their own replacements."""
        self._set(version=self.job.status.version + 1)

    def _obey(self, command: Command) -> None:
        self._set(last_command=command.metadata.uid)
        action, name = command.action, command.metadata.name
        if action in PARTIAL_RESTARTS:
            refusal = "a Command cannot name a task or a pod"
        elif (self._phase, action) not in ON_ACTION:
            known = any(action == each for _, each in ON_ACTION)
            refusal = f"{action} does nothing in phase {self._phase}" if known else f"{action!r} is not a job action"
        else:
            self.events.append(Event(JOB, self.job, "CommandIssued", f"Command {name} asks for {action}"))
            verb = "suspend" if action == "AbortJob" else action.removesuffix("Job").lower()  # As `lahar` has it.
            note = f": {command.message[:200]}" if command.message else ""
            self._act(action, "CommandIssued", f"Someone asked to {verb} it ({action}, by Command {name}{note})", None)
            return
        self.events.append(Event(JOB, self.job, "CommandIgnored", f"Command {name}: {refusal}", warning=True))

    def _act(self, action: str, reason: str, message: str, timer: PolicyTimer | None) -> None:
        to, effect = ON_ACTION[self._phase, action]
        self.events.append(Event(JOB, self.job, "ExecuteAction", f"Start to execute action {action}: {message}"))
        is_restart = effect in (Effect.RESTART_ALL, Effect.RESTART_PART)
        if is_restart and timer and timer.blameless:
            message += "; this costs no retry"
            self._set(last_restart=message)
            self._disown_doomed_pods()
        elif is_restart:
            spent, limit = self.status.retry_count + 1, self.job.spec.max_retry
            if spent >= limit:
                effect = Effect.STOP  # Nothing will run again, so the finished pods stay for their logs.
                message += f"; no retries are left (maxRetry is {limit})"
            else:
                message += f"; this is attempt {spent + 1} of {limit}, retries left: {limit - spent - 1}"
            self._set(retry_count=spent, last_restart=message)
        if effect is Effect.RESTART_PART and timer:
            task = next(task for task in self.job.spec.tasks if task.name == timer.replica.task)
            scope = scope_of(timer, task)
            self.attempt.forget(task.name, scope)
            self.timers = [
                each for each in self.timers if each.replica.task != task.name or each.replica.number not in scope
            ]
        else:
            self._tear_down(keep_finished=effect is Effect.STOP)
        self._enter(to, reason, message)

    def _follow(self, row: Row, facts: Facts) -> None:
        state = self.status.state
        message = state.message
        if row.reason == "TooFewSucceeded":
            message = "; ".join(filter(None, (facts.shortfall, first_failure(self.job, self.attempt))))
        elif row.reason == "DependencyFailed":
            message = f"The tasks that are left can never start: {first_failure(self.job, self.attempt)}"
        elif row.reason in ("MinSuccess", "PodsFinished"):
            message = f"{facts.pods['Succeeded']} of {self.job.spec.replicas} pods succeeded"
        if row.effect is Effect.STOP and not is_stopped(self.status):
            self._tear_down(keep_finished=True)
        if row.to == "Pending":
            self._set(torn_down=False)
        self._enter(row.to, row.reason or state.reason, message)

    def _tear_down(self, *, keep_finished: bool) -> None:
        self.attempt.tear_down(keep_finished=keep_finished)
        self.timers = []
        self._set(version=self.job.status.version + 1, torn_down=True, group_unknown=False)

    def _enter(self, phase: str, reason: str, message: str) -> None:
        moment, has_run_on = timestamp(self.now), self.status.running_since is not None
        self._end_stretch()
        if has_run_on and phase in ("Pending", "Restarting"):
            self._set(below_minimum_since=moment)  # `advance` takes this back if no pod runs.
        earlier = (condition for condition in self.status.conditions if condition.status != phase)
        self._set(state=JobState(phase, reason, message, moment), conditions=(*earlier, JobCondition(phase, moment)))
        self._set(running_duration=format_duration(self.status.seconds_run) if is_stopped(self.status) else "")

    def _end_stretch(self) -> None:
        if since := self.status.running_since:
            stretch = max(0, int(self.now - since.timestamp()))
            self._set(seconds_run=self.status.seconds_run + stretch, below_minimum_since=None)

    def _facts(self) -> Facts:
        keeps_objects = is_stopped(self.status) and (self.group is not None or bool(self.status.plugin_revision))
        return Facts(
            self.job.spec,
            self.attempt.counts(),
            sum(len(ledger.deferred) for ledger in self.attempt.ledgers.values()),
            self.attempt.terminating,
            self.status.retry_count,
            admitted=self.group is not None and self.group.admitted,
            cleared=not self.attempt.doomed and not keeps_objects,
            reprieved=any(timer.event == "PodFailed" for timer in self.timers),
        )

    def _announce_delays(self) -> None:
        known = {(each.action, each.due) for each in self.job.status.pending_actions}
        for each in self.status.pending_actions:
            if (each.action, each.due) not in known and (delay := each.due.timestamp() - self.now) > 0:
                message = f"Execute action {each.action} after {format_duration(delay)}"
                self.events.append(Event(JOB, self.job, "ExecuteAction", message))

    def _count(self) -> None:
        by_task = self.attempt.counts()
        pods = sum(by_task.values(), Counter())
        self._set(
            min_available=self.job.spec.minimum,
            pending=pods["Pending"],
            running=pods["Running"],
            succeeded=pods["Succeeded"],
            failed=pods["Failed"],
            unknown=pods["Unknown"],
            terminating=self.attempt.terminating,
            task_status_count={task: TaskCounts(dict(counts)) for task, counts in by_task.items() if counts},
            task_records=self.attempt.records(),
            pending_actions=pending_actions(self.timers),
        )


def first_failure(job: Job, attempt: Attempt) -> str:
    for task, ledger in attempt.ledgers.items():
        if ledger.failed:
            replica = Replica(task, min(ledger.failed))
            pod = attempt.pod_of(replica)
            return f"Pod {pod_name(job.metadata.name, *replica)} {failure_of(pod) if pod else 'failed'}"
    return ""
