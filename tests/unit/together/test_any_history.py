"""The controllers and the scheduler together, through generated histories. See docs/development.md."""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from lahar_api.kinds import COMMAND, JOB, NODE, POD, POD_GROUP, QUEUE
from tests.e2e.support.objects import job, simulated, task
from tests.unit.operator.jobs.bench import policy
from tests.unit.together.objects import is_deleting, is_finished
from tests.unit.together.process import Weather
from tests.unit.together.referee import is_on_record
from tests.unit.together.world import NODES, POLICIES, PRIORITIES, QUEUES, World

SEED = int(os.environ.get("LAHAR_SEED", 1))
HISTORIES = int(os.environ.get("LAHAR_HISTORIES", 50))

WATCHED = st.sampled_from([POD, JOB, POD_GROUP, NODE, QUEUE, COMMAND])
# Most pauses end in the middle of the writes that the step has caused.
PAUSES = st.sampled_from([0, 0.01, 0.02, 0.04, 0.1, 0.3, 1, 1, 3, 8, 70])
WEATHERS = st.builds(
    Weather,
    latency=st.sampled_from([0.005, 0.05, 0.5]),
    refused=st.sampled_from([0, 0.2, 0.6]),
    lost=st.sampled_from([0, 0.2, 0.6]),
    repeated=st.just(0.1),
    barred_node=st.sampled_from(["", "", *NODES]),
    lags=st.dictionaries(WATCHED, st.sampled_from([0.1, 2, 10]), max_size=3),
)
PICKS = st.integers(0, 20)
LIFECYCLES = [
    [],
    policy("PodFailed", "RestartJob"),
    policy("PodEvicted", "RestartJob"),
    policy("PodFailed", "RestartPod"),
    policy("PodFailed", "RestartTask"),
    policy("PodEvicted", "RestartJob", timeout="5s"),
    policy("PodFailed", "AbortJob"),
    policy("TaskCompleted", "CompleteJob"),
]


@st.composite
def specs(draw):
    """Each job fits the empty cluster and its queue, so each must end."""
    timing = simulated(
        run_time=draw(st.sampled_from([None, None, "0.3s", "3s"])),
        start_delay=draw(st.sampled_from(["0", "2s"])),
        stop_delay=draw(st.sampled_from(["0", "4s"])),
    )
    notes = timing | {"volcano.sh/preemptable": "true"}
    workers, cpu = draw(st.sampled_from([(1, 1), (2, 1), (4, 1), (1, 2), (2, 2), (2, 3), (1, 4)]))
    tasks = [task("w", workers, cpu, annotations=notes, minAvailable=draw(st.sampled_from([workers, workers, 1])))]
    if workers * cpu <= 4 and draw(st.booleans()):
        after = {"dependsOn": {"name": ["w"]}} if draw(st.booleans()) else {}
        tasks.append(task("x", 2, 1, annotations=notes, minAvailable=2, **after))
    return {
        "tasks": tasks,
        "minAvailable": sum(each["minAvailable"] for each in tasks),
        "queue": draw(st.sampled_from(list(QUEUES))),
        "priorityClassName": draw(st.sampled_from(list(PRIORITIES))),
        "policies": draw(st.sampled_from(LIFECYCLES)),
        "plugins": draw(st.sampled_from([{}, {"svc": []}])),
        "maxRetry": 4,
    }


class History(RuleBasedStateMachine):
    """Each step does one thing, and then lets some time pass. The referee judges every write meanwhile."""

    direct_start = False
    world = None
    failed = False  # Then the checks at rest would only hide the first error.

    @initialize(
        configuration=st.sampled_from(list(POLICIES)),
        dice=st.integers(0, 999),
        weather=WEATHERS,
        first=st.lists(specs(), min_size=3, max_size=5),
    )
    def start(self, configuration, dice, weather, first):
        self.world = World(configuration, dice, direct_start=self.direct_start)
        self.world.weather = weather
        self.objects = self.world.objects
        for number, spec in enumerate(first):
            self.objects.create(JOB, job(f"j{number}") | {"spec": spec})

    def teardown(self):
        if self.world:
            try:
                if not self.failed:
                    self.world.expect_sound_rest()
                    self.world.expect_all_to_end()
            finally:
                self.world.close()

    def wait(self, seconds):
        self.failed = True
        self.world.clock.advance(seconds)
        self.failed = False

    def names(self, documents, pick, count=1):
        names = [each["metadata"]["name"] for each in documents]
        return (names * 2)[pick % len(names) :][: min(count, len(names))] if names else []

    @rule(number=st.integers(0, 6), spec=specs(), pause=PAUSES)
    def submit(self, number, spec, pause):
        """A job of that name is deleted first, so its pods are in the way for a while."""
        if self.objects.find(JOB, f"j{number}"):
            self.objects.delete(JOB, f"j{number}")
        self.objects.create(JOB, job(f"j{number}") | {"spec": spec})
        self.wait(pause)

    @rule(pick=PICKS, count=st.integers(1, 3), code=st.sampled_from([0, 1]), pause=PAUSES)
    def end_pods(self, pick, count, code, pause):
        for name in self.names(self.world.running(), pick, count):
            self.world.end(name, code)
        self.wait(pause)

    @rule(pick=PICKS, count=st.integers(1, 2), pause=PAUSES)
    def evict_pods(self, pick, count, pause):
        alive = [pod for pod in self.objects.all(POD) if not (is_finished(pod) or is_deleting(pod))]
        for name in self.names(alive, pick, count):
            self.objects.delete(POD, name)
        self.wait(pause)

    @rule(pick=PICKS, count=st.integers(1, 2), phase=st.sampled_from(["Succeeded", "Failed"]), pause=PAUSES)
    def shut_pods_down(self, pick, count, phase, pause):
        for name in self.names(self.world.running(), pick, count):
            self.world.disrupt(name, "TerminationByKubelet", phase)
        self.wait(pause)

    @rule(pause=PAUSES)
    def clean_up_finished_pods(self, pause):
        """Only those on record: a pod that ends and goes while nobody watches cannot be told from an evicted one."""
        for each in self.objects.all(JOB):
            for pod in self.world.referee.pods_of(each):
                if is_finished(pod) and is_on_record(pod, each):
                    self.objects.delete(POD, pod["metadata"]["name"])
        self.wait(pause)

    @rule(pick=PICKS, action=st.sampled_from(["AbortJob", "ResumeJob", "RestartJob", "TerminateJob"]), pause=PAUSES)
    def command(self, pick, action, pause):
        for name in self.names(self.objects.all(JOB), pick):
            self.world.command(action, name)
        self.wait(pause)

    @rule(pick=PICKS, replicas=st.integers(1, 5), pause=PAUSES)
    def scale(self, pick, replicas, pause):
        for name in self.names(self.objects.all(JOB), pick):
            first, *others = self.objects.get(JOB, name)["spec"]["tasks"]
            tasks = [first | {"replicas": replicas, "minAvailable": min(first["minAvailable"], replicas)}, *others]
            minimum = sum(each["minAvailable"] for each in tasks)
            self.objects.patch(JOB, name, {"spec": {"tasks": tasks, "minAvailable": minimum}})
        self.wait(pause)

    @rule(pick=PICKS, pause=PAUSES)
    def delete_job(self, pick, pause):
        for name in self.names(self.objects.all(JOB), pick):
            self.objects.delete(JOB, name)
        self.wait(pause)

    @rule(name=st.sampled_from(list(NODES)), pause=PAUSES)
    def lose_or_regain_node(self, name, pause):
        if self.objects.find(NODE, name):
            self.objects.delete(NODE, name)
            for pod in self.objects.all(POD):
                if pod["spec"].get("nodeName") == name and not is_finished(pod):
                    self.world.disrupt(pod["metadata"]["name"], "DeletionByPodGC")
                    self.objects.delete(POD, pod["metadata"]["name"], force=True)
        else:
            self.world.restore_nodes()
        self.wait(pause)

    @rule(weather=WEATHERS, pause=PAUSES)
    def change_weather(self, weather, pause):
        self.world.weather = weather
        self.wait(pause)

    @rule(kind=WATCHED, pause=PAUSES)
    def expire_watch(self, kind, pause):
        self.world.process.relist(kind)
        self.wait(pause)

    @rule(away=st.sampled_from([0, 3, 40]), pause=PAUSES)
    def restart(self, away, pause):
        self.world.process.kill()
        self.wait(away)
        self.world.start()
        self.wait(pause)


class DirectHistory(History):
    direct_start = True


@pytest.mark.parametrize("history", [History, DirectHistory], ids=["usual", "direct"])
def test_nothing_goes_wrong_in_any_history(history):
    limits = settings(
        max_examples=HISTORIES,
        stateful_step_count=30,
        deadline=None,
        database=None,
        phases=[Phase.generate, *([Phase.shrink] if "LAHAR_SHRINK" in os.environ else [])],  # Shrinking takes minutes.
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(history), settings=limits)
