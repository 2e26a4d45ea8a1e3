"""What a test sees of the cluster: its own namespace, the processes, and short questions about jobs."""

import json
import os
import signal
import subprocess
import sys
import time

import msgspec

from lahar_api import keys
from lahar_api.pod import Pod
from lahar_sandbox.api import Api
from lahar_sandbox.cluster import API_SERVER, LAHAR
from lahar_sandbox.pod_life import Step, status_after
from tests.e2e.support.manual import run_script
from tests.e2e.support.waiting import eventually, steadily


class Cluster(Api):
    """From Api come create, get, items, patch, delete, path and call, all in the test's namespace by default."""

    def __init__(self, site, namespace):
        super().__init__(site.api.server, site.api.tls, site.api.token, namespace)
        self._site, self._resources = site, site.api._resources
        self.kubeconfig = site.kubeconfig
        self._log_starts = {log: log.stat().st_size for log in self._logs()}
        self.tracebacks_expected = False

    def add_namespace(self, suffix="", labels=None):
        name = f"{self.namespace}-{suffix}" if suffix else self.namespace
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}})
        return name

    # Programs

    def kubectl(self, *arguments, stdin=None, check=True):
        """Run the real kubectl. `stdin` is text, or a list of objects. Return the CompletedProcess."""
        if isinstance(stdin, list):
            stdin = json.dumps({"apiVersion": "v1", "kind": "List", "items": stdin})
        return self._run([self._site.programs["kubectl"], f"--namespace={self.namespace}", *arguments], stdin, check)

    def lahar(self, *arguments, stdin=None, check=True):
        return self._run([sys.executable, "-m", "lahar_cli", *arguments], stdin, check)

    def shell(self, script, folder, *programs, namespace=None):
        """Run commands from the manual. Their kubectl starts in the test's namespace, unless another is given."""
        flag = f"--namespace={self.namespace if namespace is None else namespace}"
        script = f'kubectl() {{ command kubectl {flag} "$@"; }}\n{script}'
        return run_script(script, folder, self._environment(), [self._site.programs["kubectl"], *programs])

    def _environment(self):
        return os.environ | {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self._site.folder / "cache")}

    def _run(self, command, stdin, check):
        result = subprocess.run(
            command, input=stdin, env=self._environment(), capture_output=True, text=True, timeout=60
        )
        assert not (check and result.returncode), result.stderr
        return result

    # Processes. On an existing cluster these skip the test. What a test stops or adds is put right after it.

    @property
    def sandbox(self):
        return self._site.sandbox

    @property
    def conf_file(self):
        """The scheduler configuration that Lahar was started with, for a test to rewrite."""
        return self._site.conf_file

    @property
    def http_url(self):
        return self.sandbox.http_urls[LAHAR]

    def stop_lahar(self, number=signal.SIGKILL):
        """Return its exit code."""
        return self.sandbox.processes.stop(LAHAR, number)

    def restart_lahar(self, *flags, conf=None, stop_with=signal.SIGKILL):
        """Start it, whether it runs or not, with just these settings, and wait until it is ready."""
        self._site.restart_lahar(flags, conf, stop_with)

    def stop_api_server(self):
        self.sandbox.processes.stop(API_SERVER)

    def restart_api_server(self, *flags):
        self._site.restart_api_server(flags)

    def log(self):
        """What Lahar and the simulated kubelets have logged during this test."""
        return "".join(
            log.read_bytes()[self._log_starts.get(log, 0) :].decode(errors="replace") for log in self._logs()
        )

    def _logs(self):
        return sorted([*self._site.folder.glob("lahar*.log"), *self._site.folder.glob("kubelets.log")])

    # Questions

    def pods(self, job=None):
        """The pods of a job, or all in the namespace, by name."""
        return {pod["metadata"]["name"]: pod for pod in self.items("Pod", f"{keys.JOB_NAME}={job}" if job else "")}

    def uids(self, job=None):
        return {name: pod["metadata"]["uid"] for name, pod in self.pods(job).items()}

    def placed(self, job=None):
        """The node of each pod that is bound, unfinished and not being deleted."""
        return {name: pod["spec"]["nodeName"] for name, pod in self.pods(job).items() if _holds_a_node(pod)}

    def status(self, kind, name):
        return self.get(kind, name).get("status", {})

    def phase(self, job):
        return self.status("Job", job).get("state", {}).get("phase")

    def queue_state(self, queue):
        return self.status("Queue", queue).get("state")

    def group_of(self, job):
        uid = self.get("Job", job)["metadata"]["uid"]
        return eventually(lambda: self.get("PodGroup", f"{job}-{uid}"), f"job {job} has a PodGroup")

    def events(self, name, reason=None, namespace=""):
        """Events on the object of that name. Those on a queue or a node are in the namespace `default`."""
        selector = f"involvedObject.name={name}" + (f",reason={reason}" if reason else "")
        return self.call("GET", self.path("Event", namespace=namespace), fieldSelector=selector)["items"]

    # Expectations

    def expect_phase(self, job, phase, seconds=20):
        eventually(lambda: self.phase(job), f"the phase of job {job}", equals=phase, seconds=seconds)

    def expect_placed(self, job, count, seconds=20):
        """Wait until just so many pods hold a node, all Running, and return their nodes. `None` is any job."""
        held = {}

        def phases():
            held.clear()
            held.update({name: pod for name, pod in self.pods(job).items() if _holds_a_node(pod)})
            return [pod["status"]["phase"] for pod in held.values()]

        eventually(phases, f"{count} pods of job {job} run", equals=["Running"] * count, seconds=seconds)
        return {name: pod["spec"]["nodeName"] for name, pod in held.items()}

    def expect_waiting(self, job):
        """Wait for the scheduler's verdict on a job, see that no pod is placed, and return `status.waiting`."""
        wait = eventually(lambda: self.group_of(job).get("status", {}).get("waiting"), f"job {job} says why it waits")
        steadily(lambda: self.placed(job), f"no pod of job {job} is placed", equals={}, seconds=0.3)
        return self.group_of(job)["status"].get("waiting", wait)

    # Kubelets

    def finish(self, *pods, exit_code=0):
        """Have each pod exit, once it runs."""
        for name in pods:
            eventually(lambda name=name: self.status("Pod", name).get("phase"), f"pod {name}", equals="Running")
            pod = msgspec.convert(self.get("Pod", name), Pod)
            status = status_after(pod, Step("exit", exit_code=exit_code), time.time())
            change = {"metadata": {"uid": pod.metadata.uid}, "status": status}
            merge = {"Content-Type": "application/strategic-merge-patch+json"}
            self.call("PATCH", self.path("Pod", f"{name}/status"), change, merge)


def _holds_a_node(pod):
    alive = pod["status"]["phase"] not in ("Succeeded", "Failed") and "deletionTimestamp" not in pod["metadata"]
    return alive and "nodeName" in pod["spec"]
