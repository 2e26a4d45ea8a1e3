"""Runs the job controller over a store: applies what it returns, and plays the scheduler and the kubelets."""

import itertools
import json

import msgspec

from lahar_api.kinds import COMMAND, JOB, NODE, POD, POD_GROUP
from lahar_api.meta import key_of, timestamp
from lahar_kube.changes import After, ConfirmAlive, ConfirmGone, Create, Delete, DeleteOwned, Ensure, Event, Patch
from lahar_kube.store import Store
from lahar_operator.jobs.controller import JobController
from lahar_operator.reconciling import Context, Refusal
from tests.e2e.support import objects

KEY = "ns/j"


class Killed(Exception):
    pass


def policy(event, action, **more):
    return [{"exitCode" if isinstance(event, int) else "event": event, "action": action, **more}]


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    return {key: merged(value, patch[key]) if key in patch else value for key, value in (patch | old).items()
            if patch.get(key, value) is not None}  # fmt: skip


class Bench:
    """Holds one job, `j`. The controller runs only when it has been woken, so a lost wake-up fails a test."""

    scheduler_names = frozenset({"volcano"})

    def __init__(self, *tasks, admits=True, starts=True, backpressure=False, **spec):
        self.now, self.admits, self.starts, self.lingers = 1_800_000_000.0, admits, starts, False
        self.documents, self.events, self.writes, self.statuses = {}, [], [], []
        self.refuse = lambda change: None
        self.writes_left = None
        self.backpressure, self._deferred = backpressure, False
        self._numbers = itertools.count(1)
        self.restart()
        if tasks:
            self.add(JOB, objects.job("j", *tasks, **spec))
            self.settle()

    # The controller's host

    def restart(self):
        self.store, self._requeue_at, self._refusals = Store(), None, ()
        self.start_directly = None
        JobController(self)
        for kind, name in self.documents:
            self._show(kind, name)

    def control(self, name, kind, reconcile, follow=True):
        self._reconcile = reconcile
        return self

    def watch(self, *kinds):
        pass

    def listen(self, kind, listener):
        self.store.listen(kind, listener)

    def enqueue(self, key, within=0.0):
        """Short delays only save writes, so they pass at once."""
        if key == KEY:
            self._requeue_at = self.now

    def run_once(self):
        outcome = self._reconcile(KEY, Context(self.store, self.now, self._refusals, self.backpressure))
        self._deferred |= outcome.deferred
        self._requeue_at, self._refusals = outcome.requeue_at, []
        was_refused = not self._apply(outcome.changes)
        if was_refused and self._requeue_at == outcome.requeue_at:
            self._requeue_at = self.now + 1
        return outcome

    def ease(self):
        """End the backpressure. Only a run that has deferred a write is woken by that."""
        if self._deferred:
            self.enqueue(KEY)
        self.backpressure = self._deferred = False
        return self.settle()

    def settle(self, seconds=0):
        self.now += seconds
        for _ in range(100):
            self._play_the_others()
            if self._requeue_at is None or self._requeue_at > self.now:
                return self
            self.run_once()
        raise AssertionError("the controller does not come to rest")

    def _apply(self, changes):
        return all([self._apply_one(change) for change in changes])  # noqa: C419 - siblings of a failure still run

    def _apply_one(self, change):
        match change:
            case After(first, then):
                return self._apply(first) and self._apply(then)
            case Event():
                self.events.append((change.reason, change.message))
                return True
            case ConfirmAlive(kind, target):
                return self._holds(kind, target)
            case ConfirmGone(kind, key):
                return not self.get(kind, key.partition("/")[2])
        if self.writes_left == 0:
            raise Killed
        if refusal := self.refuse(change):
            self._refusals.append(Refusal(change, 403, "Forbidden", refusal))
            return False
        self.writes.append(change)
        self.writes_left = self.writes_left and self.writes_left - 1
        return self._write(change)

    def _write(self, change):
        kind = change.kind
        if isinstance(change, Patch | Delete):
            name = change.target.metadata.name
            if not self._holds(kind, change.target):
                return isinstance(change, Delete)
            version = self.get(kind, name)["metadata"]["resourceVersion"]
            if change.if_unchanged and version != change.target.metadata.resource_version:
                return False
            if isinstance(change, Delete):
                self.delete(kind, name)
            else:
                self.edit(kind, name, change.body)
                self.statuses += [self.status] if change.status else []
            return True
        name = change.key.partition("/")[2]
        found = self.get(kind, name)
        owners = [owner["uid"] for owner in found.get("metadata", {}).get("ownerReferences", ())]
        is_ours = self.job["metadata"]["uid"] in owners
        if isinstance(change, DeleteOwned):
            if is_ours:
                self.remove(kind, name)
        elif not found:
            self.add(kind, change.body if isinstance(change, Create) else change.body())
        elif not is_ours:
            self._refusals.append(Refusal(change, 409, "AlreadyExists", f'{kind.name} "{name}" already exists'))
            return False
        elif isinstance(change, Ensure) and change.update:
            self.edit(kind, name, change.update())
        return True

    def _holds(self, kind, target):
        return self.get(kind, target.metadata.name).get("metadata", {}).get("uid") == target.metadata.uid

    def _play_the_others(self):
        if self.admits and self.group and not self.group.get("status", {}).get("phase"):
            self.edit_group({"status": {"phase": "Inqueue"}})
        for name, pod in self.pods.items():
            if "deletionTimestamp" in pod["metadata"]:
                if not self.lingers:
                    self.remove(POD, name)
            elif self.starts and "status" not in pod:
                self.start(name)

    # Objects

    def add(self, kind, document):
        number = next(self._numbers)
        name = document["metadata"].get("name") or f"made-{number}"
        given = {"name": name, "uid": f"uid-{number}", "creationTimestamp": self.time(), "generation": 1}
        document = json.loads(json.dumps(document))
        document["metadata"] |= given | ({"namespace": "ns"} if kind.namespaced else {})
        self.documents[kind, name] = document
        return self.edit(kind, name, {})

    def edit(self, kind, name, patch):
        document = self.documents[kind, name] = merged(self.documents[kind, name], patch)
        meta = document["metadata"]
        counters = {"resourceVersion": str(next(self._numbers)), "generation": meta["generation"] + ("spec" in patch)}
        document["metadata"] = meta | counters
        self._show(kind, name)
        return document

    def delete(self, kind, name):
        """An unfinished pod is first marked, as one on a node is."""
        if kind is POD and self.get(POD, name).get("status", {}).get("phase") not in ("Succeeded", "Failed"):
            self.edit(POD, name, {"metadata": {"deletionTimestamp": self.time(30), "deletionGracePeriodSeconds": 30}})
        else:
            self.remove(kind, name)

    def remove(self, kind, name):
        self.store.remove(kind, msgspec.convert(self.documents.pop((kind, name)), kind.model))

    def get(self, kind, name):
        return self.documents.get((kind, name), {})

    def named(self, kind):
        return {name: document for (each, name), document in self.documents.items() if each is kind}

    def _show(self, kind, name):
        self.store.put(kind, msgspec.convert(self.documents[kind, name], kind.model))

    def time(self, later=0):
        return f"{timestamp(self.now + later):%Y-%m-%dT%H:%M:%SZ}"

    # What users, the scheduler and kubelets do

    def start(self, name, ready=True, restarts=0):
        containers = [{"name": "main", "ready": ready, "restartCount": restarts}]
        self.edit(POD, name, {"status": {"phase": "Running", "containerStatuses": containers}})
        return self

    def end(self, *names, code=0):
        state = {"terminated": {"exitCode": code, "finishedAt": self.time()}}
        status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [{"name": "main", "state": state}]}
        for name in names:
            self.edit(POD, name, {"status": status})
        return self

    def evict(self, *names):
        for name in names:
            self.delete(POD, name)
        return self

    def disrupt(self, name, reason, code=143):
        """End the pod as a kubelet or the pod garbage collector does: the condition comes with the phase."""
        condition = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        self.edit(POD, name, {"status": {"conditions": [condition]}})
        return self.end(name, code=code)

    def reject(self, name):
        self.edit(POD, name, {"status": {"phase": "Failed", "reason": "OutOfcpu", "message": "Pod was rejected: full"}})
        return self

    def place(self, **nodes):
        """`place(n1="j-w-0")` binds that pod to a node of that name."""
        for node, name in nodes.items():
            if not self.get(NODE, node):
                self.add(NODE, objects.node(node))
            self.edit(POD, name, {"spec": {"nodeName": node}})
        return self

    def silence(self, node, effect="NoExecute"):
        taint = {"key": "node.kubernetes.io/unreachable", "effect": effect, "timeAdded": self.time()}
        self.edit(NODE, node, {"spec": {"taints": [taint]}})
        return self

    def command(self, *actions):
        for action in actions:
            self.add(COMMAND, objects.command(action, self.job))
        return self

    def scale(self, replicas, minimum):
        first, *others = self.job["spec"]["tasks"]
        tasks = [first | {"replicas": replicas, "minAvailable": minimum}, *others]
        self.edit(JOB, "j", {"spec": {"minAvailable": minimum, "tasks": tasks}})
        return self

    def edit_group(self, patch):
        self.edit(POD_GROUP, self.group["metadata"]["name"], patch)
        return self

    # What tests ask

    @property
    def job(self):
        return self.get(JOB, "j")

    @property
    def status(self):
        return self.job.get("status", {})

    @property
    def state(self):
        return self.status.get("state", {})

    @property
    def phase(self):
        return self.state.get("phase")

    @property
    def phases(self):
        """Each phase that was written, in order."""
        written = (status["state"]["phase"] for status in self.statuses if "state" in status)
        return [phase for phase, _ in itertools.groupby(written)]

    @property
    def retries(self):
        return self.status.get("retryCount", 0)

    @property
    def group(self):
        return next(iter(self.named(POD_GROUP).values()), None)

    @property
    def pods(self):
        return self.named(POD)

    @property
    def uids(self):
        return {name: pod["metadata"]["uid"] for name, pod in self.pods.items()}

    def replaced(self, before):
        return {name for name, uid in self.uids.items() if before.get(name) != uid}

    def is_at_rest(self):
        """Whether a fresh process would find nothing to do."""
        self.restart()
        return not self._reconcile(key_of("ns", "j"), Context(self.store, self.now)).changes
