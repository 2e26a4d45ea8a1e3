"""Return the cluster to how a test found it, without waiting for the slow namespace controller."""

import contextlib

from lahar_api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from lahar_sandbox.api import Refused
from tests.e2e.support.objects import command
from tests.e2e.support.waiting import eventually

# Owners first, so that nothing is made again.
_NAMESPACED = (
    "CronJob.batch.volcano.sh",
    "JobFlow",
    "Command",
    "Job",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "Job.batch",
    "Pod",
    "PodGroup",
    "PersistentVolumeClaim",
    "ResourceClaim",
)
_CLUSTER_WIDE = (
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingAdmissionPolicy",
    "Reservation",
    "HyperNode",
    "Node",
    "Queue",
    "PriorityClass",
    "RuntimeClass",
    "PersistentVolume",
    "StorageClass",
    "CSINode",
    "CSIDriver",
    "ResourceSlice",
    "DeviceClass",
)


class Baseline:
    """What the cluster held before any test. Everything else of these kinds is a test's, and is removed."""

    def __init__(self, api):
        self._api = api
        kinds = [kind for kind in ("Namespace", *_CLUSTER_WIDE) if api.serves(kind)]
        self._names = {kind: {item["metadata"]["name"] for item in api.items(kind)} for kind in kinds}
        self._queues = {name: api.get("Queue", name) for name in (ROOT_QUEUE, DEFAULT_QUEUE) if api.serves("Queue")}

    def restore(self):
        namespaces = [n["metadata"]["name"] for n in self._added("Namespace") if n["status"]["phase"] == "Active"]
        for namespace in namespaces:
            self._api.delete("Namespace", namespace)  # From now on nothing can be created in it.
        for namespace in namespaces:
            eventually(lambda namespace=namespace: self._empty(namespace), "the namespace is emptied", equals=[])
        for name, original in self._queues.items():
            eventually(lambda name=name, original=original: self._restore_spec(name, original["spec"]), equals=None)
        for kind in filter(self._names.__contains__, _CLUSTER_WIDE):
            eventually(lambda kind=kind: self._remove_added(kind), f"each added {kind} is removed", equals=[])
        for name in self._queues:
            self._reopen(name)

    def _added(self, kind):
        return [item for item in self._api.items(kind) if item["metadata"]["name"] not in self._names[kind]]

    def _empty(self, namespace):
        """Delete what takes part in scheduling, and name what there was."""
        found = []
        for kind in filter(self._api.serves, _NAMESPACED):
            if items := self._api.items(kind, namespace=namespace):
                with contextlib.suppress(Refused):  # The namespace controller may have been faster.
                    self._api.delete(kind, namespace=namespace, gracePeriodSeconds=0)
                for item in items:
                    self._drop_finalizers(kind, item)
                found.append(kind)
        return found

    def _remove_added(self, kind):
        """Name what there was. A queue is refused until its children are gone, so this is repeated."""
        found = []
        for item in self._added(kind):
            try:
                self._api.delete(kind, item["metadata"]["name"])
                self._drop_finalizers(kind, item)
                found.append(item["metadata"]["name"])
            except Refused as refusal:
                found.append(refusal.message)
        return found

    def _drop_finalizers(self, kind, item):
        meta = item["metadata"]
        if meta.get("finalizers"):
            with contextlib.suppress(Refused):  # It is gone, or the next round tries again.
                self._api.patch(kind, meta["name"], {"metadata": {"finalizers": None}}, meta.get("namespace", ""))

    def _restore_spec(self, name, spec):
        """Return the refusal, if there is one. Limits of added queues can stand in the way, so they go too."""
        if self._api.get("Queue", name)["spec"] != spec:
            self._remove_added("Queue")
            try:
                self._api.patch("Queue", name, [{"op": "replace", "path": "/spec", "value": spec}])
            except Refused as refusal:
                return refusal.message
        return None

    def _reopen(self, name):
        def state():
            return self._api.get("Queue", name)["status"]["state"]

        if state() != "Open":
            self._api.create(command("OpenQueue", self._api.get("Queue", name)))
            eventually(state, f"queue {name} is open again", equals="Open")
