"""On which nodes each probe may run: as kube-scheduler finds, and as Lahar does."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from lahar_api import keys, kinds
from lahar_kube.decoding import convert
from lahar_sandbox.cluster import KUBE_SCHEDULER
from lahar_scheduler.placement.feasible_nodes import allowed_rows
from lahar_scheduler.placement.fit import View, passing_pod_checks, slots
from lahar_scheduler.plan import Bind, BindClaim
from lahar_scheduler.scheduler import OBSERVED_KINDS, Scheduler
from lahar_scheduler.state.pod_states import PENDING
from tests.e2e.differential.generator import PROBE
from tests.e2e.support.waiting import eventually

_KINDS = [kind for kind in OBSERVED_KINDS if not kind.group.endswith(("volcano.sh", "lahar.sh"))]


def stored_objects(api):
    """Everything that Lahar reads, in all namespaces, by resource."""
    return {
        kind.resource: api.call("GET", f"/{'apis' if kind.group else 'api'}/{kind.api_version}/{kind.plural}")["items"]
        for kind in _KINDS
        if not kind.later_versions or api.serves(kind.name)
    }


def ask_kube_scheduler(sandbox, *flags):
    """It shows an extender the nodes that passed its filters. This one refuses them all, so nothing ever changes."""
    passed = {}

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            passed[request["Pod"]["metadata"]["name"]] = set(request["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            """Requests are not worth a line each."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        extender = {"urlPrefix": f"http://127.0.0.1:{server.server_port}", "filterVerb": "f", "nodeCacheCapable": True}
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(sandbox.kubeconfig), "qps": 5000, "burst": 5000},
            "percentageOfNodesToScore": 100,
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [extender],
        }
        (path := sandbox.folder / "kube-scheduler.json").write_text(json.dumps(settings))
        sandbox.start_kube_scheduler(f"--config={path}", *flags)
        try:
            for pod in sandbox.api.call("GET", "/api/v1/pods", fieldSelector="spec.nodeName=")["items"]:
                eventually(partial(_conditions, sandbox, pod["metadata"]), "kube-scheduler's verdict", seconds=60)
        finally:
            server.shutdown()
    return passed


def _conditions(sandbox, metadata):
    sandbox.expect_running(KUBE_SCHEDULER)
    return sandbox.api.get("Pod", metadata["name"], metadata["namespace"])["status"].get("conditions")


class LaharsView:
    """The scheduler's core, fed with everything but the probes."""

    def __init__(self, stored, policy):
        self._scheduler = Scheduler(policy, frozenset({"default-scheduler"}))
        objects = [convert(kind, document) for kind in _KINDS for document in stored.get(kind.resource, ())]
        self.probes = [each for each in objects if keys.GROUP_NAME in each.metadata.annotations]
        for name, spec in (("root", {}), ("default", {"parent": "root"})):
            queue = {"metadata": {"name": name, "uid": name}, "spec": spec, "status": {"state": "Open"}}
            objects.append(msgspec.convert(queue, kinds.QUEUE.model))
        for each in objects:
            if keys.GROUP_NAME not in each.metadata.annotations:
                self._scheduler.observe(each)
        self._decide()

    def passing_nodes(self, probe):
        """Without its PodGroup, the probe stays pending."""
        cluster, handle = self._scheduler.cluster, self._scheduler.handle
        self._scheduler.observe(probe)
        self._decide()
        member = cluster.pods.by_key[probe.key]
        rows = allowed_rows(handle, member, cluster.nodes.rows)
        fits = slots(handle, member.signature, rows, View.NOW) > 0
        rows = rows[passing_pod_checks(handle, member, rows, View.NOW, fits)]
        names = {cluster.nodes.names[row] for row in rows} if member.state is PENDING else set()
        self._scheduler.forget(probe)
        return names

    def chosen_node(self, probe):
        """The node that a whole round binds the probe or its claims to, if any."""
        return next((each.node for each in self.attempt(probe) if isinstance(each, Bind | BindClaim)), None)

    def attempt(self, probe):
        """The decisions of a whole round. None of them is carried out."""
        metadata = {"name": PROBE, "namespace": probe.metadata.namespace, "uid": probe.metadata.uid}
        group = msgspec.convert({"metadata": metadata, "spec": {"minMember": 1}}, kinds.POD_GROUP.model)
        for each in (group, probe):
            self._scheduler.observe(each)
        decisions = self._decide()
        for each in (probe, group):
            self._scheduler.forget(each)
        self._decide()
        return decisions

    def _decide(self):
        return [decision for step in self._scheduler.decide(0.0) for decision in step]
