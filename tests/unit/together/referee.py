"""What must hold after every write. It reads the stored objects alone, and shares no sums with the scheduler."""

from collections import defaultdict

from lahar_api import keys
from lahar_api.indexes import parse_indexes
from lahar_api.kinds import COMMAND, JOB, NODE, POD, POD_GROUP, QUEUE
from tests.unit.together.objects import is_deleting, is_finished, owner_of

FINAL = ("Completed", "Failed", "Terminated")


def phase_of(job):
    return job.get("status", {}).get("state", {}).get("phase")


def retries_of(job):
    return job.get("status", {}).get("retryCount", 0)


def is_on_record(pod, job):
    """Whether the job's status shows the pod's index as finished."""
    task, index = pod["metadata"]["name"].split("-")[-2:]
    record = job.get("status", {}).get("taskRecords", {}).get(task, {})
    return any(int(index) in parse_indexes(record.get(outcome, "")) for outcome in ("succeeded", "failed"))


def was_ended_by_its_node(pod):
    reasons = {each.get("reason") for each in pod["status"].get("conditions", ())}
    return bool(reasons & {"TerminationByKubelet", "DeletionByPodGC"})


def holds_capacity(pod):
    return "nodeName" in pod["spec"] and not is_finished(pod)


def cpus_of(pods):
    return sum(int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]) for pod in pods)


def _stamp(pod, name):
    return int(pod["metadata"]["annotations"].get(f"volcano.sh/job-{name}", 0))


def _run_of(pod):
    return owner_of(pod), pod["metadata"]["name"], _stamp(pod, "version"), _stamp(pod, "retry-count")


class Referee:
    def __init__(self, objects):
        self._objects = objects
        self._sizes = {}
        self._finished = set()
        self._mishaps = defaultdict(list)  # By job: each pod that failed or was taken, until a retry is spent on it.
        self._restart_commands = defaultdict(int)
        self.whole_groups = set()  # Those that have had their minimum.
        objects.listeners.append(self._judge)

    def pods_of(self, job):
        return [pod for pod in self._objects.all(POD) if owner_of(pod) == job["metadata"]["uid"]]

    def started(self, job):
        """Count the replicas that have a node or have finished."""
        placed = [pod for pod in self.pods_of(job) if "nodeName" in pod["spec"] and not is_deleting(pod)]
        status = job.get("status", {})
        placed = [pod for pod in placed if not was_ended_by_its_node(pod)]
        return sum(not is_on_record(pod, job) for pod in placed) + status.get("succeeded", 0) + status.get("failed", 0)

    def _judge(self, kind, old, new):
        try:
            if kind is NODE and new:
                self._sizes[new["metadata"]["name"]] = int(new["status"]["allocatable"]["cpu"])
            elif kind is COMMAND and not old:
                self._restart_commands[new["target"]["name"]] += new["action"] == "RestartJob"
            elif kind is JOB and old and new:
                self._job_changed(old, new)
            elif kind is POD and new:
                self._pod_changed(old, new) if old else self._pod_created(new)
        except AssertionError as error:
            self._objects.clock.fail(error)  # Raised here, it would pass for the API server's error.

    def _job_of(self, pod):
        return next((job for job in self._objects.all(JOB) if job["metadata"]["uid"] == owner_of(pod)), None)

    def _pod_created(self, pod):
        # A pod that comes just after its job was deleted goes the same way.
        if job := self._job_of(pod):
            assert _run_of(pod) not in self._finished, f"{pod['metadata']['name']} had finished, and runs again"
            assert not is_on_record(pod, job), f"{pod['metadata']['name']} is on record as finished"
        if "nodeName" in pod["spec"]:
            self._pod_placed(pod)

    def _pod_placed(self, pod):
        self._expect_capacity(pod)
        if (job := self._job_of(pod)) and self.started(job) >= job["spec"]["minAvailable"]:
            group = self._objects.find(POD_GROUP, pod["metadata"]["annotations"][keys.GROUP_NAME])
            self.whole_groups.add(group and group["metadata"]["uid"])

    def _pod_changed(self, old, new):
        if "nodeName" in new["spec"] and "nodeName" not in old["spec"]:
            self._pod_placed(new)
        if is_finished(old) or is_deleting(old):
            return
        if was_ended_by_its_node(new):
            # A watch that expires can hide the cause of a pod that goes at once. Then it passes for deleted.
            if any(each.get("reason") == "DeletionByPodGC" for each in new["status"]["conditions"]):
                self._mishaps[owner_of(new)].append(("PodEvicted", new))
            return
        if is_finished(new):
            self._finished.add(_run_of(new))
        if is_deleting(new) or new["status"]["phase"] == "Failed":
            self._mishaps[owner_of(new)].append(("PodEvicted" if is_deleting(new) else "PodFailed", new))

    def _expect_capacity(self, pod):
        node, holders = pod["spec"]["nodeName"], list(filter(holds_capacity, self._objects.all(POD)))
        used = cpus_of(each for each in holders if each["spec"]["nodeName"] == node)
        assert used <= self._sizes[node], f"{pod['metadata']['name']} overfills node {node}"
        for queue in self._queues_of(pod):
            if limit := self._objects.get(QUEUE, queue)["spec"].get("capability", {}).get("cpu"):
                used = cpus_of(each for each in holders if queue in self._queues_of(each))
                assert used <= int(limit), f"{pod['metadata']['name']} overfills queue {queue}"

    def _queues_of(self, pod):
        path = [pod["metadata"]["labels"][keys.QUEUE_NAME]]
        while parent := self._objects.get(QUEUE, path[-1])["spec"].get("parent"):
            path.append(parent)
        return path

    def _job_changed(self, old, new):
        name, uid = new["metadata"]["name"], new["metadata"]["uid"]
        if new["spec"] != old["spec"]:
            # An index that is scaled away starts afresh if it comes back.
            self._finished = {run for run in self._finished if run[0] != uid}
        assert phase_of(old) not in FINAL or phase_of(new) == phase_of(old), f"{name} left a final phase"
        assert retries_of(new) - retries_of(old) in (0, 1), f"the retries of {name} jumped"
        if retries_of(new) == retries_of(old):
            return
        if new["status"]["state"]["reason"] == "CommandIssued":
            self._restart_commands[name] -= 1
            assert self._restart_commands[name] >= 0, f"one Command restarted {name} twice"
            return
        [policy] = new["spec"]["policies"]
        causes = [
            (event, pod)
            for event, pod in self._mishaps[uid]
            if {event, "*"} & {policy.get("event"), *policy.get("events", ())}
            and (policy["action"] != "RestartJob" or _stamp(pod, "retry-count") == retries_of(old))
        ]
        assert causes, f"{name} spent retry {retries_of(new)} with no new cause: {new['status']['state']['message']}"
        self._mishaps[uid].remove(causes[0])
