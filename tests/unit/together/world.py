"""A small crowded cluster with Lahar in it, and what must hold once it has come to rest."""

import logging
import random

from lahar_api import keys
from lahar_api.kinds import COMMAND, CONFIG_MAP, JOB, NODE, POD, POD_GROUP, PRIORITY_CLASS, QUEUE, SERVICE
from lahar_kube.decoding import convert
from lahar_sandbox.pod_life import Step
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED, parse_configuration
from lahar_scheduler.scheduler import OBSERVED_KINDS, Scheduler
from tests.e2e.support.objects import command, node, priority_class, queue, scheduler_conf
from tests.unit.together.clock import Clock
from tests.unit.together.objects import Objects, is_deleting, is_finished, key_in, owner_of
from tests.unit.together.process import Process, Weather
from tests.unit.together.referee import FINAL, Referee, cpus_of, holds_capacity, phase_of

NODES = {"a": 4, "b": 4, "c": 2}
QUEUES = {"default": {}, "left": {"capability": {"cpu": "6"}}, "right": {"capability": {"cpu": "7"}, "weight": 2}}
PRIORITIES = {"low": 1, "high": 100}
POLICIES = {
    "shipped": parse_configuration(SHIPPED),
    "recommended": parse_configuration(RECOMMENDED),
    "evicting": parse_configuration(
        scheduler_conf(
            "enqueue, allocate, preempt, reclaim, backfill",
            ["priority", "gang", "conformance"],
            ["overcommit", "predicates", "proportion", "nodeorder"],
        )
    ),
}
# Longer than every back-off, and than the wait before a partly started gang is released.
REST_SECONDS = 100


class _Errors(logging.Handler):
    """Lahar logs an unexpected error and goes on. Here that is a failure."""

    def __init__(self, clock):
        super().__init__(logging.ERROR)
        self._clock = clock

    def emit(self, record):
        self._clock.fail(record.exc_info[1] if record.exc_info else AssertionError(record.getMessage()))


class World:
    def __init__(self, policy="shipped", seed=0, *, direct_start=False, stored=()):
        """`stored` has kinds and objects that an earlier process left, among them the queues."""
        random.seed(seed)  # For the jitter of back-offs.
        self.dice, self.policy, self.weather, self.clock = random.Random(seed), POLICIES[policy], Weather(), Clock()
        self.direct_start = direct_start
        self.admit = lambda pod: pod  # A webhook for pods.
        self.objects = Objects(self.clock)
        self.referee = Referee(self.objects)
        self._errors = _Errors(self.clock)
        logging.getLogger().addHandler(self._errors)
        for name, value in PRIORITIES.items():
            self.objects.create(PRIORITY_CLASS, priority_class(name, value))
        if not stored:
            self._create_queues()
        self.restore_nodes()
        for kind, document in stored:
            self.objects.load(kind, document)
        self.start()

    def _create_queues(self):
        self.objects.create(QUEUE, queue("root"))
        self.objects.create(QUEUE, queue("team", parent="root", capability={"cpu": "8"}))
        for name, spec in QUEUES.items():
            self.objects.create(QUEUE, queue(name, parent="team" if spec else "root", reclaimable=True, **spec))

    def close(self):
        logging.getLogger().removeHandler(self._errors)
        self.process.kill()
        self.clock.close()

    def start(self):
        self.process = Process(self)

    def restore_nodes(self):
        for name, cpu in NODES.items():
            if not self.objects.find(NODE, name):
                self.objects.create(NODE, node(name, cpu))

    def command(self, action, name):
        self.objects.create(COMMAND, command(action, self.objects.get(JOB, name)))

    def running(self):
        return [pod for pod in self.objects.all(POD) if pod["status"]["phase"] == "Running" and not is_deleting(pod)]

    def end(self, name, code=0):
        self.objects.take_step(name, Step("exit", exit_code=code))

    def disrupt(self, name, reason, phase="Failed"):
        condition = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        self.objects.patch(POD, name, {"status": {"phase": phase, "conditions": [condition]}})

    def calm_down(self):
        self.weather = Weather()
        for _ in range(6):
            version = self.objects.version
            self.clock.advance(REST_SECONDS + self._seconds_of_distrust())
            if self.objects.version == version and not self._seconds_of_distrust():
                return
        raise AssertionError("the writes never stop")

    def _seconds_of_distrust(self):
        """A gang whose binds were refused is left out of the shares for a while. A new scheduler would not know."""
        now = self.clock.now()
        return (
            max([now, *(gang.waiting.backoff.distrusted_until for gang in self.process.scheduler.cluster.gangs)]) - now
        )

    def expect_sound_rest(self):
        self.calm_down()
        assert not self.objects.all(COMMAND)
        for kind in self.process.kinds:
            stored = {key_in(each): convert(kind, each) for each in self.objects.all(kind)}
            assert {each.key: each for each in self.process.store.all(kind)} == stored
        for job in self.objects.all(JOB):
            self._expect_sound(job)
        for name in QUEUES:
            pods = [pod for pod in self.objects.all(POD) if pod["metadata"]["labels"][keys.QUEUE_NAME] == name]
            assert self.objects.get(QUEUE, name)["status"]["allocated"]["cpu"] == str(
                cpus_of(filter(holds_capacity, pods))
            )
        followed, rebuilt = _sums(self.process.scheduler), _sums(self._rebuilt_scheduler())
        assert followed == rebuilt, f"a restart changes the sums from\n{followed} to\n{rebuilt}"

    def expect_all_to_end(self):
        """With its nodes back and every pod succeeding, each job ends. Once deleted, it leaves nothing."""
        self.restore_nodes()
        self.calm_down()
        for job in self.objects.all(JOB):
            if phase_of(job) == "Aborted":
                self.command("ResumeJob", job["metadata"]["name"])
        self.calm_down()
        while running := self.running():
            for pod in running:
                self.end(pod["metadata"]["name"])
            self.clock.advance(REST_SECONDS)
        stuck = [job["status"]["state"] for job in self.objects.all(JOB) if phase_of(job) not in FINAL]
        assert not stuck, [group.get("status", {}).get("waiting") for group in self.objects.all(POD_GROUP)]
        self.expect_sound_rest()
        for job in self.objects.all(JOB):
            self.objects.delete(JOB, job["metadata"]["name"])
        self.calm_down()
        cluster = self.process.scheduler.cluster
        left = cluster.pods.by_key, cluster.gangs.by_key, cluster.assumed.gangs, cluster.withheld.by_owner
        assert (*left, cluster.pods.leaving) == ({}, {}, {}, {}, 0)
        followed, rebuilt = _sums(self.process.scheduler), _sums(self._rebuilt_scheduler())
        assert followed == rebuilt, f"a restart changes the sums from\n{followed} to\n{rebuilt}"

    def _expect_sound(self, job):
        name, pods, status = job["metadata"]["name"], self.referee.pods_of(job), job["status"]
        assert status.get("running", 0) == sum(pod["status"]["phase"] == "Running" for pod in pods), name
        if phase_of(job) in (*FINAL, "Aborted"):
            owned = (each for kind in (POD_GROUP, SERVICE, CONFIG_MAP) for each in self.objects.all(kind))
            assert not [key_in(each) for each in owned if owner_of(each) == job["metadata"]["uid"]]
            assert all(map(is_finished, pods)), name
            return
        assert phase_of(job) in ("Pending", "Running"), status["state"]
        group = self.objects.get(POD_GROUP, f"{name}-{job['metadata']['uid']}")
        if self.referee.started(job) < job["spec"]["minAvailable"]:
            assert group["status"].get("waiting"), f"{name} waits, and does not say why"
            # A gang that has run keeps its pods when it loses some.
            has_run = group["metadata"]["uid"] in self.referee.whole_groups
            has_later_tasks = any("dependsOn" in task for task in job["spec"]["tasks"])
            assert has_run or has_later_tasks or not any(map(holds_capacity, pods)), f"{name} stays partly started"

    def _rebuilt_scheduler(self):
        """It must find no pod to bind or evict: the running one would have missed a wake-up."""
        scheduler = Scheduler(self.policy)
        for kind in OBSERVED_KINDS:
            for document in self.objects.all(kind):
                scheduler.observe(convert(kind, document))
        decisions = [each for _ in range(3) for step in scheduler.decide(self.clock.now()) for each in step]
        moves = [each for each in decisions if type(each).__name__ in ("Bind", "Evict")]
        assert not [(type(each).__name__, each.pod.key) for each in moves]
        return scheduler


def _sums(scheduler):
    cluster = scheduler.cluster
    cpu = cluster.nodes.column("cpu")
    sums = {}
    for name, row in cluster.nodes.row_of.items():
        # Where capacity is held for later tasks is a free choice.
        held = sum(member.signature.requests["cpu"] for member in cluster.pods.on_row[row] if not member.real)
        sums["node", name] = int(cpu.now[row]) + held, int(cpu.future[row]) + held
    for name, each in cluster.queues.by_name.items():
        amounts = each.usage.allocated, each.usage.bound, each.usage.leaving, each.request, each.firm, each.promised
        sums["queue", name] = [amount.get("cpu", 0) for amount in amounts]
    for key, gang in cluster.gangs.by_key.items():
        pods = {member.name: member.state.name for member in gang.members if member.real}
        states = {state.name: count for state, count in gang.members.states.items() if count}
        sums["gang", key] = gang.lifecycle.admitted, gang.ready, pods, states
    return sums
