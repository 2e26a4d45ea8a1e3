"""A cluster in memory, with virtual time: it feeds a scheduler, applies its decisions, and plays everyone else.

    world = World(node("a"), job("low", task("w", 4)), conf=PREEMPTING).run()
    world.run(job("high", task("w", 2), priorityClassName="high"))
    assert world.counts == {"low": 2, "high": 2}

Objects come from the builders of the end-to-end tests. They are named by key; namespace `ns` may be left out.
"""

import itertools
from collections import Counter, defaultdict

import msgspec
from msgspec.structs import replace

from lahar_api import keys
from lahar_api.indexes import format_indexes, parse_indexes
from lahar_api.job import Job
from lahar_api.job_defaults import with_defaults
from lahar_api.job_status import TaskRecord
from lahar_api.meta import key_of, timestamp, to_json, without_nulls
from lahar_api.moves import LAST_MOVE
from lahar_api.pod import Pod, PodCondition
from lahar_api.podgroup import PodGroup
from lahar_api.replicas import gang_replicas, group_name, pod_name
from lahar_operator.jobs import documents
from lahar_scheduler import plan
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.scheduler import OBSERVED_KINDS, Scheduler
from tests.e2e.support import objects
from tests.unit.operator.jobs.bench import merged

NAMESPACE = "ns"
MOST_CYCLES = 500

_KINDS = {kind.name: kind for kind in OBSERVED_KINDS}


class World:
    """Each object is a second younger than the one before. `root` and `default` exist unless they are given."""

    def __init__(self, *given, conf=SHIPPED, stop_delay=2, **options):
        self.now = 1_800_000_000.0
        self.stop_delay = stop_delay  # How long a deleted pod keeps its capacity.
        self.decisions = []
        self.refuse = lambda decision: None  # Returns the API server's message, to fail a Bind or an Evict.
        self.after_step = lambda step: None
        self.after_cycle = lambda: None
        self.policy = parse_configuration(conf)
        self._options = options
        self._objects = defaultdict(dict)
        self._numbers = itertools.count(1)
        self._changed = False
        self.restart()
        self.add(objects.queue("root", reclaimable=False), objects.queue("default"), *given)

    # Time

    def settle(self):
        """Run cycles until nothing changes. No time passes, so terminating pods stay."""
        for _ in range(MOST_CYCLES):
            self._changed = False
            self._play_the_others()
            self.cycle()
            deadline = self.scheduler.next_deadline()
            if not self._changed and (deadline is None or deadline > self.now):
                return self
        raise AssertionError(f"the scheduler does not come to rest; last: {self.decisions[-3:]}")

    def run(self, *new):
        """Add objects, then settle, and let time pass until no pod is terminating."""
        self.add(*new).settle()
        for _ in range(MOST_CYCLES // 5):
            if not (ends := self._ends()):
                return self
            self.wait(min(ends) - self.now)
        raise AssertionError(f"eviction does not come to rest; last: {self.evicted[-10:]}")

    def wait(self, seconds):
        end = self.now + seconds
        self.settle()
        while self.now < end:
            self.now = min(end, self.scheduler.next_deadline() or end, *self._ends())
            self.settle()
        return self

    def cycle(self):
        """Run the scheduler once, and nobody else."""
        decided = []
        for number, step in enumerate(self.scheduler.decide(self.now)):
            assert number < MOST_CYCLES + 50 * len(self._objects[PodGroup]), "a round does not end"
            decided += step
            for decision in step:
                self._apply(decision)
            self.after_step(step)
        self.decisions += decided
        self.after_cycle()
        return decided

    def restart(self):
        self.scheduler = self.fresh_scheduler()
        return self

    def fresh_scheduler(self):
        scheduler = Scheduler(self.policy, **self._options)
        for table in self._objects.values():
            for obj in table.values():
                scheduler.observe(obj)
        return scheduler

    def configure(self, conf):
        self.policy = parse_configuration(conf)
        self.scheduler.set_policy(self.policy)
        return self

    # Objects

    def add(self, *new):
        for document in new:
            kind, number = _KINDS[document["kind"]], next(self._numbers)
            document = without_nulls(document)
            if kind.model is Job:
                document = with_defaults(document, keys.SCHEDULER_NAME)
            obj = msgspec.convert(document, kind.model)
            meta = obj.metadata
            obj = _edited(
                obj,
                "metadata",
                uid=f"uid{number}",
                namespace=(meta.namespace or NAMESPACE) if kind.namespaced else "",
                creation_timestamp=meta.creation_timestamp or timestamp(self._birth(kind)),
            )
            if old := self._objects[kind.model].get(obj.key):
                self._remove(old)
            self.put(self._with_priority(obj) if kind.model is Pod else obj)
        return self

    def put(self, obj):
        """Store a typed object as it is."""
        self._objects[type(obj)][obj.key] = obj
        self.scheduler.observe(obj)
        self._changed = True

    def patch(self, kind, name, patch):
        old = self.get(kind, name)
        self.put(msgspec.convert(merged(to_json(old), patch), type(old)))
        return self

    def delete(self, kind, name):
        """A pod on a node terminates first. A Job takes its PodGroup and its pods along."""
        obj = self.get(kind, name)
        if isinstance(obj, Pod):
            self._delete_pod(obj)
            return self
        for pod in self.pods(name).values() if isinstance(obj, Job) else ():
            self._delete_pod(pod)
        if isinstance(obj, Job) and (group := self.group(name)):
            self._remove(group)
        self._remove(obj)
        return self

    def finish(self, *names, phase="Succeeded"):
        """End pods, or all the placed pods of Jobs and PodGroups."""
        for name in names:
            for pod in [one] if (one := self.get("Pod", name)) else self.pods(name).values():
                if pod.spec.node_name and not pod.finished:
                    self.put(_edited(pod, "status", phase=phase))
        return self

    # What tests ask

    def get(self, kind, name):
        table = self._objects[_KINDS[kind].model]
        return table.get(name) or table.get(key_of(NAMESPACE, name))

    def all(self, kind):
        return list(self._objects[_KINDS[kind].model].values())

    def group(self, name):
        """The PodGroup of this name, or of the Job of this name."""
        job = self.get("Job", name)
        return self.get("PodGroup", key_of(job.metadata.namespace, group_name(job)) if job else name)

    def pods(self, name=None):
        """All pods, or those of a Job or PodGroup, by name."""
        return {pod.metadata.name: pod for pod in self.all("Pod") if name in (None, owner_of(pod))}

    def placed(self, name=None):
        """The node of each pod that has one, and is neither finished nor terminating."""
        return {name: pod.spec.node_name for name, pod in self.pods(name).items() if is_placed(pod)}

    @property
    def counts(self):
        """How many pods each Job or PodGroup has placed; those with none are left out."""
        return dict(Counter(owner_of(pod) for pod in self.all("Pod") if is_placed(pod)))

    def phase(self, name):
        return self.group(name).status.phase

    def waiting(self, name):
        return self.group(name).status.waiting

    def made(self, decision_type):
        return [decision for decision in self.decisions if isinstance(decision, decision_type)]

    @property
    def evicted(self):
        """The names of all victims so far, sorted; one that was evicted twice is there twice."""
        return sorted(decision.pod.metadata.name for decision in self.made(plan.Evict))

    def notices(self, reason):
        return [(each.subject.metadata.name, each.message) for each in self.made(plan.Notice) if each.reason == reason]

    # The scheduler's host

    def _apply(self, decision):
        if isinstance(decision, plan.Bind | plan.Evict | plan.BindClaim) and (refusal := self.refuse(decision)):
            self.scheduler.refused(decision.pod, refusal, isinstance(decision, plan.Evict))
            return
        match decision:
            case plan.Bind(pod, node, added):
                pod = self._live(pod)
                pod = _edited(pod, "metadata", annotations=pod.metadata.annotations | added)
                assert not pod.spec.node_name, f"{pod.key} is bound twice"
                scheduled = PodCondition("PodScheduled", "True", last_transition_time=timestamp(self.now))
                pod = _edited(pod, "status", conditions=(scheduled,), nominated_node_name="")
                self.put(_edited(pod, "spec", node_name=node))
            case plan.Nominate(pod, node):
                self.put(_edited(self._live(pod), "status", nominated_node_name=node))
            case plan.Evict(pod, message=message):
                mark = PodCondition("DisruptionTarget", "True", "PreemptionByScheduler", message, timestamp(self.now))
                pod = self._live(pod)
                self.put(pod := _edited(pod, "status", conditions=(*pod.status.conditions, mark)))
                self._delete_pod(pod)
            case plan.RecordMove(subject, move):
                subject = self._live(subject)
                self.put(
                    _edited(subject, "metadata", annotations=subject.metadata.annotations | {LAST_MOVE: move.text})
                )
            case plan.Release(_, pods):
                for pod in pods:
                    self._delete_pod(self._live(pod))
            case plan.LiftGate(pod):
                self.put(_edited(self._live(pod), "spec", scheduling_gates=()))
            case plan.MarkUnschedulable(pod, reason, message) if not self._live(pod).spec.node_name:
                condition = PodCondition("PodScheduled", "False", reason, message)
                self.put(_edited(self._live(pod), "status", conditions=(condition,)))
            case plan.ReportGroup(group, status, anchor):
                group = self._live(group)
                notes = merged(group.metadata.annotations, {keys.ANCHOR: anchor or None})
                self.put(replace(_edited(group, "metadata", annotations=notes), status=status))
            case plan.ReportQueue(queue, allocated, deserved, past_use, warnings, penalties):
                fields = {"allocated": allocated, "deserved": deserved, "past_use": past_use, "warnings": warnings}
                self.put(_edited(self._live(queue), "status", **fields, penalties=penalties))
            case plan.ReportHyperNode(subject, status) | plan.ReportReservation(subject, status):
                self.put(replace(self._live(subject), status=status))

    def _live(self, obj):
        live = self._objects[type(obj)].get(obj.key)
        assert live, f"a decision about {obj.key}, which is gone"
        assert live.metadata.uid == obj.metadata.uid, f"a decision about an earlier {obj.key}"
        return live

    # The API server, the kubelets and the job controller

    def _birth(self, kind):
        """A pod is made now. Other objects each move the clock, because timestamps have whole seconds."""
        self.now += kind.model in (Job, PodGroup) or kind.name == "Queue"
        return self.now

    def _with_priority(self, pod):
        default = next((each for each in self.all("PriorityClass") if each.global_default), None)
        found = self.get("PriorityClass", pod.spec.priority_class_name) or default
        if pod.spec.priority is not None:
            return pod
        policy = pod.spec.preemption_policy or (found.preemption_policy if found else "")
        return _edited(pod, "spec", priority=found.value if found else 0, preemption_policy=policy)

    def _remove(self, obj):
        del self._objects[type(obj)][obj.key]
        self.scheduler.forget(obj)
        self._changed = True

    def _delete_pod(self, pod):
        if pod.finished or not pod.spec.node_name:
            self._remove(pod)
        elif not pod.metadata.deleting:
            self.put(_edited(pod, "metadata", deletion_timestamp=timestamp(self.now + self.stop_delay)))

    def _ends(self):
        """When the terminating pods will be gone."""
        return [pod.metadata.deletion_timestamp.timestamp() for pod in self.all("Pod") if pod.metadata.deleting]

    def _play_the_others(self):
        for pod in self.all("Pod"):
            if pod.metadata.deleting and pod.metadata.deletion_timestamp.timestamp() <= self.now:
                self._remove(pod)
            elif pod.spec.node_name and pod.status.phase == "Pending":
                self.put(_edited(pod, "status", phase="Running"))
        for job in self.all("Job"):
            self._control(job)

    def _control(self, job):
        """Make the PodGroup and, once it is admitted, each pod that is missing and whose dependencies run."""
        if (group := self.group(job.key)) is None:
            spec = documents.group_spec(job, gang_replicas(job.spec, lambda name: self.get("PriorityClass", name)))
            document = documents.group_document(job, spec)
            document["metadata"]["creationTimestamp"] = job.metadata.creation_timestamp
            now = self.now
            self.add(document | {"kind": "PodGroup"})
            self.now = now
            return
        pods = {task.name: self._replicas(job, task) for task in job.spec.tasks}
        records = {name: _record(job.status.task_records.get(name, TaskRecord()), pods[name]) for name in pods}
        records = {name: record for name, record in records.items() if record != TaskRecord()}
        if records != job.status.task_records:
            self.put(_edited(job, "status", task_records=records))
        started = {
            task.name: sum(bool(pod and pod.status.phase != "Pending") for pod in pods[task.name]) >= task.minimum
            for task in job.spec.tasks
        }
        for task in job.spec.tasks if group.admitted else ():
            record = records.get(task.name, TaskRecord())
            finished = parse_indexes(record.succeeded) | parse_indexes(record.failed)
            missing = [index for index, pod in enumerate(pods[task.name]) if not pod and index not in finished]
            if missing and all(started[name] for name in task.dependencies):
                make = documents.pod_maker(job, task, group.metadata.name, forwarded=False)
                self.add(*(make(index) | {"kind": "Pod"} for index in missing))

    def _replicas(self, job, task):
        names = (pod_name(job.metadata.name, task.name, index) for index in range(task.replicas))
        return [self._objects[Pod].get(key_of(job.metadata.namespace, name)) for name in names]


def owner_of(pod):
    """The name of the pod's Job, or else of its PodGroup, or else its own."""
    notes = pod.metadata.annotations
    return notes.get(keys.JOB_NAME) or notes.get(keys.GROUP_NAME) or pod.metadata.name


def is_placed(pod):
    return bool(pod.spec.node_name) and not pod.finished and not pod.metadata.deleting


def _record(old, pods):
    def ended(before, phase):
        now = {index for index, pod in enumerate(pods) if pod and pod.status.phase == phase}
        return format_indexes(parse_indexes(before) | now)

    return TaskRecord(succeeded=ended(old.succeeded, "Succeeded"), failed=ended(old.failed, "Failed"))


def _edited(obj, part, **fields):
    return replace(obj, **{part: replace(getattr(obj, part), **fields)})
