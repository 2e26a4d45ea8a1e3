"""Direct start: asks the scheduler for the nodes of a gang's pods, and creates each pod on its node.

Whatever is not created so takes the usual path: it is created without a node, and the scheduler binds it.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.job_status import REFUSED
from lahar_api.kinds import POD
from lahar_api.meta import ObjectMeta, timestamp
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_kube.changes import ConfirmGone, Create
from lahar_kube.lanes import Lane
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator import journal
from lahar_operator.jobs import quotas
from lahar_operator.jobs.attempt import release_mark
from lahar_operator.jobs.supply import in_waves
from lahar_operator.scheduling import writes
from lahar_operator.scheduling.bind_admission import BindAdmission
from lahar_operator.scheduling.dry_runs import DryRuns
from lahar_operator.scheduling.rereading import read_afresh
from lahar_operator.scheduling.sample_pods import Admission, for_any_job
from lahar_scheduler import plan
from lahar_scheduler.direct_start import PROPOSED, can_start_directly, own_labels
from lahar_scheduler.scheduler import Scheduler

log = logging.getLogger(__name__)

# A dry run that is under way is waited for, but not much longer than the binds would take.
WAIT_SECONDS_PER_POD, LONGEST_WAIT_SECONDS = 0.02, 1.0


@dataclass(slots=True)
class _Proposal:
    job: Job
    creates: dict[str, Create]  # By the pod's key.
    admissions: dict[str, Admission]  # By task.
    created: asyncio.Future[set[str]]


class DirectStarter:
    def __init__(
        self,
        store: Store,
        writer: Writer,
        dry_runs: DryRuns,
        scheduler: Callable[[], Scheduler],
        wake_scheduler: Callable[[], None],
    ) -> None:
        self._store = store
        self._writer = writer
        self._dry_runs = dry_runs
        self._scheduler = scheduler
        self._wake_scheduler = wake_scheduler
        self.bind_admission = BindAdmission()
        self._proposals: dict[str, _Proposal] = {}  # By the PodGroup's key.

    async def start(self, job: Job, group: PodGroup, pods: Sequence[Create]) -> set[str]:
        """Create these pods of the gang's minimum on their nodes, if they have any. Return the keys of those made."""
        if self.bind_admission.checks or group.status.waiting:
            return set()
        if _has_had_trouble(job, group) or self._may_pass_a_quota(job, group, pods):
            return set()
        patience = min(WAIT_SECONDS_PER_POD * len(pods), LONGEST_WAIT_SECONDS)
        tasks = {_task_of(each) for each in pods}
        admissions = await self._dry_runs.admissions(job.metadata.uid, tasks, patience)
        if len(admissions) < len(tasks):
            return set()
        now, created = time.time(), asyncio.get_running_loop().create_future()
        self._proposals[group.key] = _Proposal(job, {each.key: each for each in pods}, admissions, created)
        self._scheduler().propose(group.key, [_proposed(each, admissions[_task_of(each)], now) for each in pods])
        self._wake_scheduler()
        keys_made: set[str] = await created
        return keys_made

    def abandon(self) -> None:
        """A new scheduler knows nothing of what the last one was asked."""
        while self._proposals:
            _conclude(self._proposals.popitem()[1], set())

    async def carry_out(self, start: plan.Start) -> None:
        made: set[str] = set()
        if start.binds:
            made = await self._create(self._proposals[start.group], start.binds)
            self._scheduler().finish_start(start.group)
            self._wake_scheduler()
        _conclude(self._proposals.pop(start.group), made)

    async def once_created(self, proposed: Pod, group: PodGroup) -> Pod | None:
        """Return the pod that a decision about a proposed one is meant for, if it comes to exist."""
        if proposal := self._proposals.get(group.key):
            await asyncio.wait([proposal.created])
        pod = self._store.get(POD, proposed.key)
        return pod if pod and pod.group_name == proposed.group_name else None

    def _may_pass_a_quota(self, job: Job, group: PodGroup, pods: Sequence[Create]) -> bool:
        """The pods that got through would run without the others."""
        return len(pods) > 1 and not quotas.has_room_for(job, group, self._store)

    async def _create(self, proposal: _Proposal, binds: Sequence[plan.Bind]) -> set[str]:
        journal.tell_placed(binds)
        made: set[str] = set()
        for wave in in_waves(binds):
            requests = [_on_node(proposal.creates[bind.pod.key], bind.node) for bind in wave]
            failures = await self._writer.apply(requests, Lane.URGENT)
            failed = {request.key: each.error for each in failures if isinstance(request := each.change, Create)}
            # One of its tries may have happened. The node stays taken until a read has told.
            await read_afresh(self._writer, [ConfirmGone(POD, key) for key in failed])
            for bind in wave:
                if (error := failed.get(bind.pod.key)) is None:
                    made.add(bind.pod.key)
                    self._check(proposal, bind)
                elif error.status in (400, 403, 422) and "exceeded quota" not in error.message:
                    self._distrust(proposal, bind.pod, f"was refused on node {bind.node}: {error}")
                elif (pod := self._store.get(POD, bind.pod.key)) and pod.group_name == bind.pod.group_name:
                    made.add(bind.pod.key)
            if failed:
                break
        return made

    def _check(self, proposal: _Proposal, bind: plan.Bind) -> None:
        if (pod := self._store.get(POD, bind.pod.key)) is None:
            return
        name = _task_of(proposal.creates[pod.key])
        task = next(each for each in proposal.job.spec.tasks if each.name == name)
        is_as_proposed = (
            pod.spec.node_name == bind.node
            and own_labels(pod) == own_labels(bind.pod)
            and can_start_directly(pod.spec)
            and for_any_job(pod, task).spec == bind.pod.spec
        )
        if not is_as_proposed:
            self._distrust(proposal, bind.pod, "came out of admission unlike its dry run")
        if pod.spec.node_name:
            self._writer.record(writes.bound(plan.Bind(pod, pod.spec.node_name)))

    def _distrust(self, proposal: _Proposal, proposed: Pod, what: str) -> None:
        task = _task_of(proposal.creates[proposed.key])
        if self._dry_runs.distrust(proposal.job.metadata.uid, task, proposal.admissions[task]):
            log.warning("Pod %s %s. Such pods take the usual path until a dry run differs", proposed.key, what)


def _has_had_trouble(job: Job, group: PodGroup) -> bool:
    """A job whose pods were given back once could otherwise start in part again and again."""
    return job.status.state.reason in REFUSED or bool(release_mark(job, group))


def _task_of(create: Create) -> str:
    return str(create.body["metadata"]["labels"][keys.TASK_NAME])


def _proposed(create: Create, admission: Admission, now: float) -> Pod:
    """Return the pod as admission is expected to leave it."""
    given = create.body["metadata"]
    meta = ObjectMeta(
        given["name"],
        given["namespace"],
        PROPOSED,
        creation_timestamp=timestamp(now),
        labels=given["labels"] | admission.labels,
        annotations=given["annotations"] | admission.annotations,
    )
    return Pod(meta, admission.spec)


def _on_node(create: Create, node: str) -> Create:
    metadata, spec = create.body["metadata"], create.body["spec"]
    marked = metadata | {"annotations": metadata["annotations"] | {keys.DIRECT_START: "true"}}
    return Create(POD, {"metadata": marked, "spec": spec | {"nodeName": node}})


def _conclude(proposal: _Proposal, made: set[str]) -> None:
    if not proposal.created.done():  # The operator may be stopping.
        proposal.created.set_result(made)
