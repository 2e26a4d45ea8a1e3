"""What an active job still lacks, in order: claims and plugin objects, then its PodGroup, then its pods."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from lahar_api.dependencies import awaited_tasks, needs_only_one
from lahar_api.hold_ups import with_hold_up
from lahar_api.job import Job, Task
from lahar_api.kinds import CLAIM, JOB, POD, POD_GROUP, PRIORITY_CLASS, QUEUE
from lahar_api.meta import key_of, to_json
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import parse_amounts
from lahar_api.replicas import gang_replicas, pod_name
from lahar_kube.changes import After, Change, ConfirmAlive, Create, Patch, Prepared, difference
from lahar_operator.jobs import documents, shared_objects, spare_pods
from lahar_operator.jobs.attempt import Attempt, Replica
from lahar_operator.jobs.unreachable import stuck_among
from lahar_operator.plugins.pipeline import JobPlugins
from lahar_operator.reconciling import Context, StartDirectly

T = TypeVar("T")

# A job hears no Command while its changes are being sent.
PODS_PER_RUN = 500
# A direct start takes the whole minimum in one run. If it is given back, one annotation must name all its pods.
MOST_STARTED_DIRECTLY = 2048
# Each wave waits for the one before, so that a quota refuses a few pods and not hundreds.
_WAVES = (32, 128, 500)


class Why(NamedTuple):
    """What `status.state` says beside the phase."""

    reason: str
    message: str


@dataclass
class Supply:
    job: Job
    attempt: Attempt
    group: PodGroup | None
    plugins: JobPlugins
    context: Context
    start_directly: StartDirectly | None = None
    changes: list[Change] = field(default_factory=list)
    creates: bool = False  # Whether any of the changes is one that the job waits for.
    creates_pods: bool = False
    has_more: bool = False  # Pods that are left for the next run.
    is_limited: bool = False  # Spare replicas are left until others have nodes.
    blocked: Why | None = None  # By something outside the job.
    held_back: Why | None = None  # By its own `dependsOn`.

    def plan(self, *, lost_dependent: bool) -> None:
        job, group = self.job, self.group
        gang = gang_replicas(job.spec, lambda name: self.context.store.get(PRIORITY_CLASS, name))
        spec = documents.group_spec(job, gang)
        first, self.changes = shared_objects.set_up(job, self.plugins.objects(), self.context.refusals)
        claims = self._claims()
        first += claims
        then: list[Change] = []
        if group is None:
            if not self.blocked:
                then = [Create(POD_GROUP, documents.group_document(job, spec))]
        elif not group.metadata.deleting:
            if parse_amounts(group.spec.min_resources) == parse_amounts(spec.min_resources):
                spec = replace(spec, min_resources=group.spec.min_resources)
            # A gang with pods on nodes counts as admitted, so it enters another queue only when they have gone.
            is_leaving = spec.queue != group.spec.queue and self.attempt.terminating
            if spec != group.spec and not is_leaving:
                first.append(Patch(POD_GROUP, group, {"spec": difference(to_json(group.spec), to_json(spec))}))
            if group.admitted and group.spec.queue == spec.queue and not self.blocked:
                then = self._pods(group, gang)
        steps = _in_order(first, then)
        if (lost_dependent and steps) or (job.status.state.phase and (claims or (group is None and steps))):
            # They may be missing because the job is being deleted. For pods, the write of the record shows that.
            steps = _in_order([ConfirmAlive(JOB, job)], steps)
        self.changes += steps
        self.creates = bool(steps)

    def job_patch(self) -> list[Change]:
        """Return the write, if one is needed, that shows the claims' names and the forwarding mark on the job."""
        job, patch = self.job, {}
        volumes = [
            replace(volume, volume_claim_name=documents.claim_name(job, position)) if volume.volume_claim else volume
            for position, volume in enumerate(job.spec.volumes)
        ]
        if tuple(volumes) != job.spec.volumes:
            patch["spec"] = {"volumes": [to_json(volume) for volume in volumes]}
        marks = {"metadata": {"annotations": {documents.FORWARDING: "true"}}}
        is_unmarked = self._is_forwarded() and documents.FORWARDING not in job.metadata.annotations
        body = {**patch, **(marks if is_unmarked else {})}
        return [Patch(JOB, job, body, if_unchanged=True)] if body else []

    def controlled_claims(self) -> dict[str, str]:
        names = (documents.claim_name(self.job, position) for position in range(len(self.job.spec.volumes)))
        return {f"volume-pvc-{name}": name for name in names if self.context.store.get(CLAIM, self._key(name))}

    def _key(self, name: str) -> str:
        return key_of(self.job.metadata.namespace, name)

    def _is_forwarded(self) -> bool:
        queue = self.context.store.get(QUEUE, self.job.spec.queue)
        return queue is not None and bool(queue.spec.extend_clusters)

    def _claims(self) -> list[Change]:
        creations: list[Change] = []
        for position, volume in enumerate(self.job.spec.volumes):
            name = documents.claim_name(self.job, position)
            claim = self.context.store.latest(CLAIM, self._key(name))
            if claim is None and volume.volume_claim and name == documents.own_claim_name(self.job, position):
                creations.append(Create(CLAIM, documents.claim_document(self.job, position)))
            elif claim is None or claim.metadata.deleting:
                state = "is being deleted" if claim else "does not exist"
                self.blocked = self.blocked or Why("ClaimMissing", f"PersistentVolumeClaim {name} {state}")
        return creations

    def _pods(self, group: PodGroup, gang: dict[str, int]) -> list[Change]:
        job, tasks = self.job, {task.name: task for task in self.job.spec.tasks}
        missing: list[Replica] = []
        allowances = spare_pods.allowances(job.spec)
        is_refused = any(isinstance(each.change, Create) and each.change.kind is POD for each in self.context.refusals)
        for task in job.spec.tasks:
            ledger, allowance = self.attempt.ledgers[task.name], allowances.get(task.name)
            indexes = sorted(set(range(task.replicas)) - ledger.created)
            if len(indexes) > len(ledger.deferred) and not self._may_start(task, tasks):
                indexes = sorted(ledger.deferred)
            due = spare_pods.due(task, indexes, ledger, allowance) if allowance else indexes
            # No run makes more than these, and the one beyond them shows that some are left.
            missing += (Replica(task.name, index) for index in due[: MOST_STARTED_DIRECTLY + 1])
            if len(due) < len(indexes):
                self.is_limited = True
                # Without the limit, they would have no pods either. Once the awaited tasks have failed, they would.
                if is_refused and not awaited_tasks(task, tasks, self._ready):
                    ledger.deferred.clear()
                else:
                    ledger.deferred |= set(indexes).difference(due)
        # If a quota cannot take all, it should take the gang's minimum.
        missing.sort(key=lambda replica: (replica.number >= gang[replica.task], replica.number))
        lacking = sum(index < gang[name] for name, index in missing) if self.start_directly else 0
        is_direct = 0 < lacking <= MOST_STARTED_DIRECTLY and not self.context.refusals
        most = max(lacking, PODS_PER_RUN) if is_direct else PODS_PER_RUN
        chosen = [replica for replica in missing[:most] if self._is_free(replica)]
        makers = {
            name: documents.pod_maker(job, tasks[name], group.metadata.name, forwarded=self._is_forwarded())
            for name in {replica.task for replica in chosen}
        }
        pods = [Create(POD, self.plugins.apply(makers[name](index), tasks[name], index)) for name, index in chosen]
        self.creates_pods, self.has_more = bool(pods), len(missing) > PODS_PER_RUN
        required = sum(index < gang[name] for name, index in chosen)
        if is_direct and required:
            return [Prepared(partial(self._after_direct_start, group, pods[:required], pods[required:]))]
        probe = len(makers) if self.context.refusals else 0
        return _in_order(*in_waves(pods, probe, required))

    async def _after_direct_start(self, group: PodGroup, required: list[Create], elastic: list[Create]) -> list[Change]:
        assert self.start_directly
        made = await self.start_directly(self.job, group, required)
        left = [each for each in required if each.key not in made]
        return _in_order(*in_waves([*left, *elastic][:PODS_PER_RUN], len(left)))

    def _is_free(self, replica: Replica) -> bool:
        name = pod_name(self.job.metadata.name, *replica)
        holder = self.context.store.latest(POD, self._key(name))
        if holder and holder.metadata.controller_uid != self.job.metadata.uid:
            stuck = stuck_among([holder], self.context.store) if isinstance(holder, Pod) else []
            message = with_hold_up(f"Pod {name} already exists, and is not this job's", stuck)
            self.blocked = self.blocked or Why("NameTaken", message)
        return holder is None

    def _may_start(self, task: Task, tasks: dict[str, Task]) -> bool:
        if not (late := awaited_tasks(task, tasks, self._ready)):
            return True
        joint = " or " if needs_only_one(task) else " and "
        awaited = joint.join(f"{tasks[name].minimum} of task {name}" for name in late)
        self.held_back = self.held_back or Why("WaitingForTask", f"Task {task.name} waits for ready pods: {awaited}")
        return False

    def _ready(self, task: str) -> int:
        return self._ready_pods[task] + len(self.attempt.ledgers[task].succeeded)

    @cached_property
    def _ready_pods(self) -> Counter[str]:
        return Counter(
            task
            for task, ledger in self.attempt.ledgers.items()
            for pod in ledger.pods.values()
            if pod.status.phase == "Running" and all(status.ready for status in pod.status.container_statuses)
        )


def in_waves(pods: Sequence[T], *further_cuts: int) -> list[Sequence[T]]:
    cuts = sorted({0, *further_cuts, *_WAVES, len(pods)})
    return [wave for start, end in pairwise(cuts) if (wave := pods[start:end])]


def _in_order(*stages: Sequence[Change]) -> list[Change]:
    chain: list[Change] = []
    for stage in reversed([stage for stage in stages if stage]):
        chain = [After(stage, chain)] if chain else list(stage)
    return chain
