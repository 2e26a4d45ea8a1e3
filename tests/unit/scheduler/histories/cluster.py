"""A World in which things take time and go wrong: pods come late or never, writes fail, and jobs end by themselves."""

import math
from collections import Counter
from unittest.mock import patch

from msgspec.structs import replace

from lahar_api import keys
from lahar_api.quantities import format_amounts
from lahar_api.replicas import gang_replicas
from lahar_api.requests import pod_requests
from lahar_operator.jobs import documents
from lahar_scheduler.plan import Bind
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_scheduler.state.waiting import DISTRUST_SECONDS
from tests.unit.scheduler.histories.generator import BUDGETED
from tests.unit.scheduler.world import World, is_placed, owner_of


class Cluster(World):
    def __init__(self, *given, configuration, **options):
        self.configuration = configuration
        self.creation = {}  # By job: from which index on its pods are withheld, and until when.
        self.run_times = {}  # By job: how long it runs once it has started.
        self.budget_minimums = {}  # By PodDisruptionBudget: its minAvailable.
        self.refusals = Counter()  # By type of decision: how many of the next ones fail.
        self.refused = []  # The decisions of this step that failed.
        self.this_cycle = []  # The decisions of this cycle, each with whether it took effect.
        self.troubled_at = -math.inf  # When a write last failed, or pods last began or ceased to be withheld.
        self.distrust_ends = -math.inf  # For the last job whose binds were refused again and again.
        self._binds_refused = Counter()
        self._chances = 0  # The time of distrust doubles with each.
        self.undisturbed_from = 0  # The decisions from this index on were made with no change from outside.
        self.on_step = lambda step: None
        self._withheld = set()
        self._end_times = {}
        super().__init__(*given, conf=configuration.text, **options)
        self.refuse, self.after_step = self._refuse, self._after_step

    def reload(self, configuration):
        self.configuration = configuration
        self.configure(configuration.text)

    def fork(self):
        """Return the same objects under a scheduler that has just started. No job ends there, and no late pod comes."""
        # Parsing the same configuration again would cost more than all the rest.
        with patch(f"{World.__module__}.parse_configuration", return_value=self.policy):
            other = Cluster(configuration=self.configuration, stop_delay=self.stop_delay)
        other.now, other.budget_minimums = self.now, self.budget_minimums
        other.creation = {
            name: (first, math.inf) for name, (first, _) in self.creation.items() if self.lacks_pods(name)
        }
        for kind in OBSERVED_KINDS:
            for obj in self.all(kind.name):
                other.put(obj)
        return other.restart()

    def add(self, *new):
        """The job controller makes its pods through this method too, so here they can be withheld."""
        return super().add(*(each for each in new if not self._withholds(each)))

    def scale(self, name, position, replicas, minimum):
        """Change a task's size, and do what the job controller then does."""
        job = self.get("Job", name)
        tasks = list(job.spec.tasks)
        task = tasks[position] = replace(tasks[position], replicas=replicas, min_available=minimum)
        spec = replace(job.spec, tasks=tuple(tasks), min_available=sum(each.minimum for each in tasks))
        self.put(job := replace(job, spec=spec))
        self.put(replace(self.group(name), spec=documents.group_spec(job, self.minimum_of(job))))
        for pod in self.pods(name).values():
            if pod.metadata.labels[keys.TASK_NAME] == task.name and _index(pod.metadata.labels) >= replicas:
                self.delete("Pod", pod.key)

    def minimum_of(self, job):
        """How many replicas of each task make up the job's minimum, in whole partitions."""
        counts = gang_replicas(job.spec, lambda name: self.get("PriorityClass", name))
        for task in job.spec.tasks:
            counts[task.name] += (
                -counts[task.name] % task.partition_policy.partition_size if task.partition_policy else 0
            )
        return counts

    def lacks_pods(self, name):
        """Whether any of the job's pods would be withheld now."""
        return self.now < self.creation.get(name, (0, 0))[1]

    def holds_nodes_unseen(self):
        """Whether a job that has started still lacks pods. The nodes that are kept for them show in no object."""
        started = (
            job for job in self.all("Job") if any(pod.spec.node_name for pod in self.pods(job.metadata.name).values())
        )
        return any(len(self.pods(job.metadata.name)) < job.spec.replicas for job in started)

    def disturb(self):
        self.undisturbed_from = len(self.decisions)

    def stop_endings(self):
        self.run_times, self._end_times = {}, {}

    def wait(self, seconds):
        end = self.now + seconds
        self.settle()
        while self.now < end:
            due = [*self._end_times.values(), *(until for _, until in self.creation.values())]
            super().wait(min([end, *(time for time in due if time > self.now)]) - self.now)
        return self

    def cycle(self):
        self._end_jobs()
        self._update_budgets()
        self._update_quotas()
        self.this_cycle = []
        decided = super().cycle()
        if self.troubled_at == self.now:
            self.disturb()
        return decided

    def _withholds(self, document):
        labels = document["metadata"].get("labels") or {}
        if document["kind"] != "Pod" or (name := labels.get(keys.JOB_NAME)) not in self.creation:
            return False
        if _index(labels) < self.creation[name][0]:
            return False
        withholds = self.lacks_pods(name)
        if withholds != (document["metadata"]["name"] in self._withheld):
            self._withheld ^= {document["metadata"]["name"]}
            self.troubled_at = self.now
        return withholds

    def _refuse(self, decision):
        if not self.refusals[type(decision)]:
            return None
        self.refusals[type(decision)] -= 1
        self.refused.append(decision)
        self._binds_refused[owner_of(decision.pod)] += isinstance(decision, Bind)
        if self._binds_refused[owner_of(decision.pod)] >= 3:
            self._chances += self.now >= self.distrust_ends
            self.distrust_ends = self.now + DISTRUST_SECONDS * 2 ** (self._chances - 1)
        self.troubled_at = self.now
        return "a webhook denied the request"

    def _after_step(self, step):
        self.this_cycle += [(each, each not in self.refused) for each in step]
        self.on_step(step)
        self.refused = []

    def _end_jobs(self):
        for name in self.counts:
            if name in self.run_times:
                self._end_times[name] = self.now + self.run_times.pop(name)
        for name in [name for name, time in self._end_times.items() if time <= self.now]:
            del self._end_times[name]
            if self.get("Job", name):
                self.finish(name).delete("Job", name).disturb()

    def _update_budgets(self):
        for budget in self.all("PodDisruptionBudget"):
            name = budget.metadata.name
            healthy = sum(is_placed(pod) and pod.metadata.labels.get(BUDGETED) == name for pod in self.all("Pod"))
            allowed = max(0, healthy - self.budget_minimums[name])
            if allowed != budget.status.disruptions_allowed:
                self.put(replace(budget, status=replace(budget.status, disruptions_allowed=allowed)))

    def _update_quotas(self):
        for quota in self.all("ResourceQuota"):
            cpu = sum(pod_requests(pod).get("cpu", 0) for pod in self.all("Pod") if not pod.finished)
            used = {"requests.cpu": format_amounts({"cpu": cpu}).get("cpu", "0")}
            if used != quota.status.used:
                self.put(replace(quota, status=replace(quota.status, used=used)))


def _index(labels):
    return int(labels[keys.TASK_INDEX])
