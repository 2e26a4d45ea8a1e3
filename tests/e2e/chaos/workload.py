"""Mixed jobs, each with an end that no eviction or outage may change."""

from typing import NamedTuple

from tests.e2e.support.objects import job, simulated, task

QUEUES = ("default", "red", "blue")


class Case(NamedTuple):
    job: dict
    end: dict | None  # Part of its final status, with the phase; None if the job must be gone.
    then: str = ""  # What is done to it a moment after it was submitted: an action, or "delete".

    @property
    def name(self):
        return self.job["metadata"]["name"]


def _kinds(dice):
    """Return, by name: the tasks, the rest of the spec, the end, and what is done to the job."""

    def work(name, replicas, exit_code=0, run_time=None, **more):
        script = simulated(run_time or f"{dice.randint(200, 1500)}ms", exit_code, stop_delay=dice.choice(["0", "1s"]))
        return task(name, replicas, dice.randint(1, 2), annotations=script | {"volcano.sh/preemptable": "true"}, **more)

    def on(action, **trigger):
        return {"policies": [{"action": action, **trigger}]}

    size, endless = dice.randint(1, 4), work("w", 2, run_time="forever")
    done = {"phase": "Completed", "succeeded": size, "retryCount": 0}
    exhausted = {"phase": "Failed", "retryCount": 2}
    return {
        "gang": ([work("w", size)], {}, done),
        "elastic": ([work("w", size, minAvailable=1)], {"minAvailable": 1}, done),
        "plugins": ([work("w", size)], {"plugins": {"svc": [], "ssh": [], "env": []}}, done),
        "ordered": ([work("a", 1), work("b", size, dependsOn={"name": ["a"]})], {}, done | {"succeeded": size + 1}),
        "led": ([work("head", 1, **on("CompleteJob", event="TaskCompleted")), endless], {}, done | {"succeeded": 1}),
        "failing": ([work("w", size, 1)], {}, {"phase": "Failed", "failed": size, "retryCount": 0}),
        "retried": ([work("w", size, 1)], on("RestartJob", event="PodFailed") | {"maxRetry": 2}, exhausted),
        "pod-retried": ([work("w", 1, 1)], on("RestartPod", event="PodFailed") | {"maxRetry": 2}, exhausted),
        "aborted": ([work("bad", 1, 3), endless], on("AbortJob", exitCode=3), {"phase": "Aborted", "retryCount": 0}),
        "stopped": ([endless], {"plugins": {"svc": []}}, {"phase": "Terminated", "retryCount": 0}, "TerminateJob"),
        "deleted": ([endless], {"plugins": {"svc": []}}, None, "delete"),
        "expiring": ([work("w", size)], {"ttlSecondsAfterFinished": 1}, None),
    }


def mixed_jobs(dice, numbers):
    for number in numbers:
        kinds = list(_kinds(dice).items())
        kind, (tasks, spec, *rest) = kinds[number % len(kinds)]
        place = {"queue": dice.choice(QUEUES), "priorityClassName": dice.choice(["low", "low", "high"])}
        yield Case(job(f"{kind}-{number}", *tasks, **spec, **place), *rest)
