"""The stored objects, with those rules of Kubernetes that races turn on: versions, UIDs, grace periods and owners."""

import itertools
import json

import msgspec

from lahar_api.kinds import JOB, JOB_FLOW, POD, POD_GROUP
from lahar_api.meta import key_of, timestamp
from lahar_kube.errors import ApiError
from lahar_sandbox.pod_life import next_step, status_after
from tests.unit.operator.jobs.bench import merged

NAMESPACE = "ns"
_COLLECTOR_SECONDS = 0.5


def is_finished(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_deleting(document):
    return "deletionTimestamp" in document["metadata"]


def owner_of(document):
    return next((each["uid"] for each in document["metadata"].get("ownerReferences", ()) if each.get("controller")), "")


def key_in(document):
    return key_of(document["metadata"].get("namespace", ""), document["metadata"]["name"])


class Objects:
    """Documents are never changed in place. Listeners get `(kind, old, new)`."""

    def __init__(self, clock):
        self.clock, self.version, self.listeners = clock, 0, [self._play_kubelet, self._play_collector]
        self._documents, self._uids, self._steps = {}, itertools.count(1), {}

    def all(self, kind):
        return list(self._documents.get(kind, {}).values())

    def find(self, kind, name):
        return self._documents.get(kind, {}).get(name)

    def get(self, kind, name, uid=None, version=None):
        if (found := self.find(kind, name)) is None:
            raise ApiError(404, "NotFound", f"{kind.name} {name} not found", details={"name": name})
        meta = found["metadata"]
        if uid not in (None, meta["uid"]) or version not in (None, meta["resourceVersion"]):
            raise ApiError(409, "Conflict", f"{kind.name} {name} has been modified")
        return found

    def create(self, kind, document):
        number, document = next(self._uids), json.loads(json.dumps(document))
        name = document["metadata"].get("name") or f"made-{number}"
        if self.find(kind, name):
            raise ApiError(409, "AlreadyExists", f'{kind.name} "{name}" already exists')
        given = {"name": name, "uid": f"uid-{number}", "creationTimestamp": self._time(), "generation": 1}
        document["metadata"] |= given | ({"namespace": NAMESPACE} if kind.namespaced else {})
        return self._store(kind, None, document | ({"status": {"phase": "Pending"}} if kind is POD else {}))

    def load(self, kind, document):
        """Take it as it is, with its UID and status."""
        return self._store(kind, None, document)

    def patch(self, kind, name, patch):
        guards = patch.get("metadata", {})
        old = self.get(kind, name, guards.get("uid"), guards.get("resourceVersion"))
        new = merged(old, patch)
        if kind is POD and "conditions" in patch.get("status", {}):
            conditions = (*old["status"].get("conditions", ()), *patch["status"]["conditions"])
            new["status"]["conditions"] = list({each["type"]: each for each in conditions}.values())
        if new.get("spec") != old.get("spec"):
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return old if new == old else self._store(kind, old, new)

    def bind(self, name, uid, node):
        pod = self.get(POD, name, uid)
        if "nodeName" in pod["spec"] or is_deleting(pod):
            raise ApiError(409, "Conflict", f"pod {name} is already assigned, or is being deleted")
        scheduled = {"conditions": [{"type": "PodScheduled", "status": "True"}]}
        return self.patch(POD, name, {"spec": {"nodeName": node}, "status": scheduled})

    def delete(self, kind, name, uid=None, version=None, force=False):
        """A pod is first marked. One that runs on a node stays until its kubelet has stopped it."""
        old = self.get(kind, name, uid, version)
        if kind is POD:
            grace = 0 if force or is_finished(old) or "nodeName" not in old["spec"] else 30
            if not (grace and is_deleting(old)):
                marks = {"deletionTimestamp": self._time(grace), "deletionGracePeriodSeconds": grace}
                old = self.patch(POD, name, {"metadata": marks})
            if grace:
                return old
        self._store(kind, old, None)
        return old

    def take_step(self, name, step):
        pod = msgspec.convert(self.get(POD, name), POD.model)
        if step.action == "remove":
            self.delete(POD, name, force=True)
        else:
            self.patch(POD, name, {"status": status_after(pod, step, self.clock.now())})

    def _store(self, kind, old, new):
        self.version += 1
        if new:
            new = new | {"metadata": new["metadata"] | {"resourceVersion": str(self.version)}}
            self._documents.setdefault(kind, {})[new["metadata"]["name"]] = new
        else:
            del self._documents[kind][old["metadata"]["name"]]
        for listener in self.listeners:
            listener(kind, old, new)
        return new

    def _time(self, later=0):
        return f"{timestamp(self.clock.now() + later):%Y-%m-%dT%H:%M:%SZ}"

    def _play_kubelet(self, kind, old, new):
        if kind is not POD:
            return
        name = (new or old)["metadata"]["name"]
        is_bound = new and "nodeName" in new["spec"]
        step = next_step(msgspec.convert(new, POD.model), float("inf")) if is_bound else None
        before, timer = self._steps.get(name, (None, None))
        if step != before:
            if timer:
                timer.cancel()
            self._steps[name] = step, step and self.clock.call_later(step.after + 0.01, self.take_step, name, step)

    def _play_collector(self, kind, old, new):
        if (kind is JOB and not new) or (not old and owner_of(new)):
            self.clock.call_later(_COLLECTOR_SECONDS, self._collect)

    def _collect(self):
        alive = {"", *(each["metadata"]["uid"] for kind in (JOB, POD_GROUP, JOB_FLOW) for each in self.all(kind))}
        for kind in list(self._documents):
            for document in self.all(kind):
                if owner_of(document) not in alive and not is_deleting(document):
                    self.delete(kind, document["metadata"]["name"])
