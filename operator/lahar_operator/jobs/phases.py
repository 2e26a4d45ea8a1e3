"""The phase table: where an action takes a job, and where it goes by itself."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from lahar_api.dependencies import awaited_tasks
from lahar_api.job import JobSpec

Effect = Enum("Effect", "NONE STOP RESTART_ALL RESTART_PART")
"""STOP deletes the unfinished pods, the PodGroup and the plugins' objects. RESTART_ALL deletes finished pods too."""

_ACTIVE = ("Pending", "Running")
_ACTION_ROWS = (
    (_ACTIVE, "RestartJob", "Restarting", Effect.RESTART_ALL),
    (_ACTIVE, "RestartTask", "Restarting", Effect.RESTART_PART),
    (_ACTIVE, "RestartPod", "Restarting", Effect.RESTART_PART),
    (_ACTIVE, "RestartPartition", "Restarting", Effect.RESTART_PART),
    ((*_ACTIVE, "Restarting"), "AbortJob", "Aborting", Effect.STOP),
    ((*_ACTIVE, "Restarting"), "TerminateJob", "Terminating", Effect.STOP),
    ((*_ACTIVE, "Restarting"), "CompleteJob", "Completing", Effect.STOP),
    (_ACTIVE, "RequeueJob", "Restarting", Effect.STOP),
    (("Aborting", "Aborted"), "ResumeJob", "Restarting", Effect.STOP),
)
ON_ACTION = {(phase, action): (to, effect) for phases, action, to, effect in _ACTION_ROWS for phase in phases}


@dataclass(frozen=True)
class Facts:
    spec: JobSpec
    by_task: dict[str, Counter[str]]  # Pods by phase.
    deferred: int  # Spare replicas that would be pending if the limit let them have pods.
    terminating: int
    retry_count: int
    admitted: bool
    cleared: bool  # All that had to be deleted has been, though pods may still be on their way out.
    reprieved: bool  # A failed pod waits for the timeout of its policy.

    @cached_property
    def pods(self) -> Counter[str]:
        return sum(self.by_task.values(), Counter())

    @property
    def waiting(self) -> int:
        return self.pods["Pending"] + self.deferred

    @property
    def finished(self) -> int:
        return self.pods["Succeeded"] + self.pods["Failed"]

    @property
    def started(self) -> int:
        return self.pods["Running"] + self.finished

    @property
    def all_finished(self) -> bool:
        return self.finished >= self.spec.replicas

    @property
    def stranded(self) -> bool:
        """Whether all that is left waits, by `dependsOn`, for pods that have failed."""
        if not self.pods["Failed"] or self.pods.total() > self.finished or self.terminating or self.reprieved:
            return False
        if self.deferred:
            return False
        succeeded = {name: pods["Succeeded"] for name, pods in self.by_task.items()}
        left = [task for task in self.spec.tasks if self.by_task[task.name].total() < task.replicas]
        tasks = {task.name: task for task in self.spec.tasks}
        return bool(left) and all(awaited_tasks(task, tasks, succeeded.__getitem__) for task in left)

    @property
    def has_capacity(self) -> bool:
        """Finished pods that were kept must not make a resumed job look as if it ran while it waits in its queue."""
        return self.admitted or self.pods["Running"] > 0 or 0 < self.spec.replicas <= self.finished

    @property
    def shortfall(self) -> str:
        """Say which threshold the successes miss, if any."""
        spec, succeeded = self.spec, self.pods["Succeeded"]
        for name, needed in (("minSuccess", spec.min_success or 0), ("minAvailable", spec.minimum)):
            if succeeded < needed:
                return f"{succeeded} of {spec.replicas} pods succeeded, and {name} is {needed}"
        if spec.minimum_beyond_tasks is not None:
            for task in spec.tasks:
                if (count := self.by_task[task.name]["Succeeded"]) < task.minimum:
                    return f"{count} pods of task {task.name} succeeded, and its minAvailable is {task.minimum}"
        return ""


class Row(NamedTuple):
    phase: str
    when: Callable[[Facts], object]
    to: str
    effect: Effect = Effect.NONE
    reason: str = ""


# The first row that matches wins. One step is written at a time, so that a watcher sees every phase.
_ROWS = (
    Row("", lambda _: True, "Pending"),
    Row("Pending", lambda f: (f.has_capacity and f.started >= f.spec.minimum) or f.stranded, "Running"),
    Row("Running", lambda f: f.spec.replicas == 0, "Running"),
    Row(
        "Running",
        lambda f: 0 < (f.spec.min_success or 0) <= f.pods["Succeeded"],
        "Completed",
        Effect.STOP,
        "MinSuccess",
    ),
    Row("Running", lambda f: f.all_finished and f.reprieved, "Running"),
    Row("Running", lambda f: f.all_finished and f.shortfall, "Failed", Effect.STOP, "TooFewSucceeded"),
    Row("Running", lambda f: f.all_finished, "Completed", Effect.STOP, "PodsFinished"),
    Row("Running", lambda f: f.stranded, "Failed", Effect.STOP, "DependencyFailed"),
    Row("Running", lambda f: f.waiting > f.spec.replicas - f.spec.minimum, "Pending"),
    Row("Running", lambda f: not f.admitted and f.started < f.spec.minimum, "Pending"),
    Row("Restarting", lambda f: f.retry_count >= f.spec.max_retry, "Failed", Effect.STOP, "RetriesExhausted"),
    Row("Restarting", lambda f: f.cleared and f.spec.replicas - f.terminating >= f.spec.minimum, "Pending"),
    Row("Aborting", lambda f: not f.terminating, "Aborted"),
    Row("Terminating", lambda f: not f.terminating, "Terminated"),
    Row("Completing", lambda f: not f.terminating, "Completed"),
)


def next_step(phase: str, facts: Facts) -> Row | None:
    row = next((row for row in _ROWS if row.phase == phase and row.when(facts)), None)
    return row if row and row.to != phase else None
