"""Runs the scheduler's core in virtual time, playing the API server, the kubelets and the job controller."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

from msgspec.structs import replace

from lahar_api import keys
from lahar_api.dependencies import awaited_tasks
from lahar_api.errors import UserError
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroupStatus
from lahar_api.quantities import Amounts, add_to, sum_of
from lahar_api.replicas import pod_name
from lahar_api.requests import pod_requests
from lahar_api.reservation import Reservation
from lahar_api.storage import BIND_COMPLETED, ClaimReference, PersistentVolume
from lahar_scheduler import plan
from lahar_scheduler.policy import Policy
from lahar_scheduler.scheduler import Scheduler
from lahar_simulator.claims import ClaimController
from lahar_simulator.work import Scenario, Work, succeeded_in

_MOST_CYCLES_AT_ONCE = 100_000
_LONGEST_IDLE = 8 * 24 * 3600  # A plugin may hold a gang until the weekend, or for ever.


@dataclass(slots=True, eq=False)
class Run:
    """What has become of one piece of work. A gang that loses its minimum starts over."""

    work: Work
    started: float | None = None
    evicted: int = 0
    size: Amounts = field(default_factory=dict)  # Of the pods that it started with.
    status: PodGroupStatus = field(default_factory=PodGroupStatus)
    pods: dict[str, Pod] = field(default_factory=dict)
    placed: set[str] = field(default_factory=set)
    held_back: list[Pod] = field(default_factory=list)
    cleaned_up: Counter[str] = field(default_factory=Counter)  # By task: pods that succeeded, and are gone.

    @property
    def has_minimum(self) -> bool:
        return bool(self.placed) and len(self.placed) + self.cleaned_up.total() >= self.work.group.spec.min_member


class Replay:
    def __init__(self, scenario: Scenario, policy: Policy, *, explains: bool = False) -> None:
        self.now = max(scenario.start, min((work.submitted for work in scenario.work), default=0))
        self.runs: list[Run] = []
        self.in_use: Amounts = {}
        self.history: list[tuple[float, Amounts, int]] = []  # From each time on: what is in use, and how many wait.
        self.on_eviction: Callable[[plan.Evict], None] = lambda decision: None
        self.on_plugin_error: Callable[[plan.PluginFailed], None] = lambda decision: None
        self._scheduler = Scheduler(policy, scenario.scheduler_names, explains=explains)
        self._coming = sorted(scenario.work, key=lambda work: work.submitted)[::-1]
        self._active: dict[str, Run] = {}  # By the key of the PodGroup.
        self._running = 0
        self._last_event = self.now
        self._ends: list[tuple[float, float, str]] = []
        self._requests: dict[int, tuple[object, Amounts]] = {}
        # Reservations start and end even if no gang waits, and however far off that is.
        specs = [obj.spec for obj in scenario.setting if isinstance(obj, Reservation) and not obj.spec.errors()]
        self._moments = sorted(time for spec in specs for time in (spec.starts_at, spec.ends_at))
        self._claims = ClaimController(scenario.setting, self._scheduler.observe, self._scheduler.forget)
        for obj in scenario.setting:
            self._scheduler.observe(obj)

    @property
    def span(self) -> float:
        return self.history[-1][0] - self.history[0][0]

    def run(self, progress: Callable[[int], None] = lambda ended: None) -> None:
        """Go on until nothing more can happen. A plugin's error ends the run, as its figures would mislead."""
        self.on_plugin_error = _stop
        while True:
            self.settle()
            progress(len(self.runs) - len(self._active))
            events = [
                self._coming[-1].submitted if self._coming else math.inf,
                self._ends[0][0] if self._ends else math.inf,
                next((time for time in self._moments if time > self.now), math.inf) if self._active else math.inf,
            ]
            deadline = self._scheduler.next_deadline() if len(self._active) > self._running else None
            upcoming = min(*events, math.inf if deadline is None else deadline)
            if upcoming == math.inf or (min(events) == math.inf and upcoming - self._last_event > _LONGEST_IDLE):
                return
            if upcoming == min(events):
                self._last_event = upcoming
            self.now = max(self.now, upcoming)

    def settle(self) -> None:
        """Let all happen that takes no time."""
        while self._coming and self._coming[-1].submitted <= self.now:
            self.submit(self._coming.pop())
        for _ in range(_MOST_CYCLES_AT_ONCE):
            while self._ends and self._ends[0][0] <= self.now:
                _, started, key = heapq.heappop(self._ends)
                if (run := self._active.get(key)) and run.started == started:
                    self._end(run)
            for step in self._scheduler.decide(self.now):
                for decision in step:
                    self._apply(decision)
            deadline = self._scheduler.next_deadline()
            if deadline is None or deadline > self.now:
                moment = self.now, dict(self.in_use), len(self._active) - self._running
                if not self.history or self.history[-1][1:] != moment[1:]:
                    self.history.append(moment)
                return
        raise RuntimeError("the scheduler does not come to rest")

    def submit(self, work: Work) -> Run:
        run = self._active[work.group.key] = Run(work, status=work.group.status)
        self.runs.append(run)
        for obj in filter(None, (work.job, work.group)):
            self._scheduler.observe(obj)
        later = {task.name for task in work.job.spec.tasks if task.dependencies} if work.job else ()
        for pod in work.pods:
            if pod.metadata.labels.get(keys.TASK_NAME) in later and not pod.spec.node_name:
                run.held_back.append(pod)
            else:
                self._put(run, pod)
        if job := work.job:
            for task in job.spec.tasks:
                names = (pod_name(job.key, task.name, index) for index in succeeded_in(job, task))
                run.cleaned_up[task.name] = sum(name not in run.pods for name in names)
        self._release_dependents(run)
        since = next((each.last_transition_time for each in run.status.conditions if each.type == "Scheduled"), None)
        if run.has_minimum or (run.placed and run.status.phase == "Running"):
            self._start(run, since.timestamp() if since else self.now)
        return run

    def _apply(self, decision: plan.Decision) -> None:
        match decision:
            case plan.Bind(pod, node, added):
                run = self._active[f"{pod.metadata.namespace}/{pod.metadata.annotations[keys.GROUP_NAME]}"]
                meta = replace(pod.metadata, annotations=pod.metadata.annotations | added) if added else pod.metadata
                self._put(run, replace(pod, metadata=meta, spec=replace(pod.spec, node_name=node)))
                self._release_dependents(run)
                if run.started is None and run.has_minimum:
                    self._start(run, self.now)
            case plan.PluginFailed():
                self.on_plugin_error(decision)
            case plan.BindClaim():
                self._bind_claim(decision)
            case plan.ReserveDevices() | plan.ReleaseDevices():
                self._claims.apply(decision)
            case plan.Evict(pod, group):
                self.on_eviction(decision)
                self._active[group.key].evicted += 1
                self._remake(self._active[group.key], [pod])
            case plan.Release(group, pods):
                self._remake(self._active[group.key], pods)
            case plan.ReportGroup(group, status, anchor) if group.key in self._active:
                self._active[group.key].status = status
                notes = group.metadata.annotations | {keys.ANCHOR: anchor}
                self._scheduler.observe(
                    replace(group, metadata=replace(group.metadata, annotations=notes), status=status)
                )

    def _put(self, run: Run, pod: Pod) -> None:
        pod = run.pods[pod.key] = self._claims.with_claims(pod) if pod.spec.resource_claims else pod
        self._scheduler.observe(pod)
        if pod.spec.node_name:
            run.placed.add(pod.key)
            add_to(self.in_use, self._requests_of(pod))

    def _bind_claim(self, decision: plan.BindClaim) -> None:
        """A volume is provisioned in no time, and reaches every node."""
        claim = decision.claim
        volume = decision.volume or PersistentVolume(ObjectMeta(f"for-{claim.metadata.uid}", uid=claim.metadata.uid))
        owner = ClaimReference(claim.metadata.namespace, claim.metadata.name, claim.metadata.uid)
        self._scheduler.observe(replace(volume, spec=replace(volume.spec, claim_ref=owner)))
        meta = replace(claim.metadata, annotations=claim.metadata.annotations | {BIND_COMPLETED: "yes"})
        self._scheduler.observe(replace(claim, metadata=meta, spec=replace(claim.spec, volume_name=volume.key)))

    def _release_dependents(self, run: Run) -> None:
        """The rule is the job controller's. A simulated pod is ready as soon as it is bound."""
        job = run.work.job
        if run.held_back and job:
            ready = run.cleaned_up + Counter(
                run.pods[key].metadata.labels.get(keys.TASK_NAME, "") for key in run.placed
            )
            tasks = {task.name: task for task in job.spec.tasks}
            for task in job.spec.tasks:
                if not awaited_tasks(task, tasks, ready.__getitem__):
                    for pod in [each for each in run.held_back if each.metadata.labels[keys.TASK_NAME] == task.name]:
                        run.held_back.remove(pod)
                        self._put(run, pod)

    def _start(self, run: Run, when: float) -> None:
        run.started, run.size = when, sum_of(self._requests_of(run.pods[key]) for key in run.placed)
        self._running += 1
        if run.work.run_time is not None:
            heapq.heappush(self._ends, (when + run.work.run_time, when, run.work.group.key))

    def _remake(self, run: Run, pods: Iterable[Pod]) -> None:
        for pod in pods:
            self._remove(run, run.pods[pod.key])
            meta = replace(pod.metadata, uid=f"{pod.metadata.uid}'")
            self._put(run, Pod(meta, replace(pod.spec, node_name="")))
        if run.started is not None and not run.has_minimum:
            run.started = None
            self._running -= 1

    def _end(self, run: Run) -> None:
        work = run.work
        for pod in run.pods.values():
            self._remove(run, pod)
        for obj in filter(None, (work.group, work.job)):
            self._scheduler.forget(obj)
        run.pods, run.placed = {}, set()
        self._running -= 1
        del self._active[work.group.key]

    def _remove(self, run: Run, pod: Pod) -> None:
        self._scheduler.forget(pod)
        if pod.spec.resource_claims:
            self._claims.pod_ended(pod)
        if pod.key in run.placed:
            run.placed.remove(pod.key)
            add_to(self.in_use, self._requests_of(pod), -1)

    def _requests_of(self, pod: Pod) -> Amounts:
        """The pods of a log share their containers. The entry keeps those alive, so their identity stays theirs."""
        if pod.finished:
            return {}
        containers = pod.spec.containers
        if id(containers) not in self._requests:
            self._requests[id(containers)] = containers, pod_requests(pod)
        return self._requests[id(containers)][1]


def _stop(failure: plan.PluginFailed) -> NoReturn:
    raise UserError(failure.message) from failure.error
