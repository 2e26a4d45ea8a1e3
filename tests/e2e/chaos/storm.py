"""A sandbox with two operators under a Lease and one server of webhooks, and the faults that befall it."""

import contextlib
import itertools
import signal
import time
from collections import Counter

import msgspec
import psutil
import urllib3

from lahar_api import accounts
from lahar_sandbox.api import Refused
from lahar_sandbox.cluster import API_SERVER
from tests.e2e.support.installation import NAMESPACE, documents, start_part
from tests.e2e.support.objects import node, scheduler_conf
from tests.e2e.support.waiting import eventually

NODE_CPUS = 8
LEASE_SECONDS = 3
_OPERATORS, _WEBHOOKS = ("operator-a", "operator-b"), "webhooks"
_CONF = scheduler_conf(
    "enqueue, allocate, preempt, reclaim, backfill",
    ["priority", "gang", "conformance"],
    ["overcommit", "predicates", "proportion", "nodeorder"],
)


def insist(request, done_if=()):
    """Repeat a request through outages. `done_if` are the statuses which show that an earlier try got through."""
    deadline = time.monotonic() + 120
    while True:
        try:
            return request()
        except (Refused, ConnectionError) as error:
            status = getattr(error, "status", 500)
            if status in done_if:
                return None
            # An API server that is starting answers 403 and 404, too.
            if status in (400, 422) or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


class Storm:
    def __init__(self, sandbox, proxy, dice, operator_flags=()):
        self.sandbox, self.api, self.struck = sandbox, sandbox.api, Counter()
        self.unwritten_at_restarts = []  # For each kill of the API server, the span that the accounts lacked.
        self._proxy, self._dice, self._processes = proxy, dice, sandbox.processes
        self._node_numbers = itertools.count()
        (sandbox.folder / "scheduler.yaml").write_text(_CONF)
        operator = "--only=operator", f"--lease-seconds={LEASE_SECONDS}", "--scheduler-conf=scheduler.yaml"
        webhooks = "--only=webhooks", "--webhook-url=https://127.0.0.1:{port}"
        self._parts = dict.fromkeys(_OPERATORS, (*operator, *operator_flags)) | {_WEBHOOKS: webhooks}

    def install(self):
        kinds = "CustomResourceDefinition", "Namespace", "Secret"
        self.api.create(*documents(*kinds, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"))

    def keep_lahar_running(self):
        """As Deployments would. A leader that has lost its Lease exits."""
        for name, flags in self._parts.items():
            if not self._processes.pid(name):
                self._processes.stop(name)
                start_part(self.sandbox, name, "run", *flags, kubeconfig=self._proxy.kubeconfig)

    def leader(self):
        def look():
            self.keep_lahar_running()
            return next((name for name in _OPERATORS if self._leads(name) and self.sandbox.lahar_is_ready(name)), None)

        return eventually(look, "one operator leads and is ready", seconds=45)

    def leader_memory(self):
        """Return its PID and its resident MiB."""
        pid = self._processes.pid(self.leader())
        return pid, psutil.Process(pid).memory_info().rss / 2**20

    def logs(self):
        return "".join(self._processes.log(name).read_text() for name in self._parts)

    def add_node(self):
        new = node(f"node-{next(self._node_numbers)}", NODE_CPUS)
        insist(lambda: self.api.create(new), done_if=[409])

    def rage(self, goes_on, longest_pause):
        """Strike with every fault once, in a random order, and again while `goes_on()`."""
        faults = [self.kill_leader, self.freeze_leader, self.kill_api_server, self.freeze_api_server]
        faults += [self.kill_webhooks, self.freeze_webhooks, self.expire_watches, self.lose_node]
        rounds = (fault for _ in itertools.count() for fault in self._dice.sample(faults, len(faults)))
        for count, fault in enumerate(rounds):
            if count >= len(faults) and not goes_on():
                return
            time.sleep(self._dice.uniform(0, longest_pause))  # Often too short to recover from the last one.
            fault()
            self.keep_lahar_running()
            self.struck[fault.__name__.replace("_", " ")] += 1

    def kill_leader(self):
        self._processes.stop(self.leader())

    def freeze_leader(self):
        self._freeze(self.leader(), self._dice.uniform(LEASE_SECONDS - 1, LEASE_SECONDS + 2))

    def kill_webhooks(self):
        self._processes.stop(_WEBHOOKS)

    def freeze_webhooks(self):
        self._freeze(_WEBHOOKS, self._dice.uniform(1, 2))

    def kill_api_server(self):
        through = insist(self._accounts_written_through)
        self._processes.stop(API_SERVER)
        self.unwritten_at_restarts.append((through, time.time()))
        self.sandbox.start_api_server()

    def freeze_api_server(self):
        self._freeze(API_SERVER, self._dice.uniform(1, 2))

    def expire_watches(self):
        self.leader()
        self._proxy.expire_watches()

    def lose_node(self):
        """Its unfinished pods go with it, and a new node comes."""
        name = self._dice.choice(insist(lambda: self.api.items("Node")))["metadata"]["name"]
        insist(lambda: self.api.delete("Node", name), done_if=[404])
        for pod in insist(lambda: self.unfinished_pods(f"spec.nodeName={name}")):
            meta = pod["metadata"]
            unchanged = {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]}
            with contextlib.suppress(Refused):  # It has moved on by itself.
                self.api.delete("Pod", meta["name"], gracePeriodSeconds=0, preconditions=unchanged)
        self.add_node()

    def unfinished_pods(self, *fields):
        selector = ",".join(["status.phase!=Succeeded", "status.phase!=Failed", *fields])
        return self.api.call("GET", self.api.path("Pod"), fieldSelector=selector)["items"]

    def _accounts_written_through(self):
        stored = self.api.items("ConfigMap", accounts.DAY, NAMESPACE)
        pages = (accounts.page_in(msgspec.convert(each, accounts.StoredPage)) for each in stored)
        return max((page.all_through for page in pages), default=0)

    def _freeze(self, name, seconds):
        self._processes.send(name, signal.SIGSTOP)
        time.sleep(seconds)
        self._processes.send(name, signal.SIGCONT)

    def _leads(self, name):
        try:
            reply = urllib3.request("GET", f"{self.sandbox.http_urls[name]}/metrics", retries=False, timeout=2)
        except urllib3.exceptions.HTTPError:
            return False
        return b"\nlahar_leader 1" in reply.data
