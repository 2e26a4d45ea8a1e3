"""Lahar as Helm installed it."""

from manifests.render import CHART, NAMESPACE, helm
from tests.containers.node import ctr


class Release:
    def __init__(self, cluster):
        self._cluster = cluster

    def helm(self, verb, *flags):
        """Install or upgrade it, and wait until all its pods are ready."""
        place = f"--kubeconfig={self._cluster.kubeconfig}", f"--namespace={NAMESPACE}"
        helm(verb, "lahar", str(CHART), *place, "--wait", "--timeout=3m", *flags)

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self._cluster.items("Pod", namespace=NAMESPACE)}

    def container(self, pod):
        [status] = self.pods()[pod]["status"]["containerStatuses"]
        return status

    def lease_holder(self):
        return self._cluster.get("Lease", "lahar", NAMESPACE)["spec"].get("holderIdentity", "")

    def leader(self):
        holder = self.lease_holder()
        [pod] = (name for name in self.pods() if holder.startswith(name))
        return pod

    def kill(self, pod):
        """As the kernel does when memory runs out: the process has no time to give up the Lease."""
        ctr("tasks", "kill", "--signal=SIGKILL", self.container(pod)["containerID"].removeprefix("containerd://"))

    def logs(self):
        flags = f"--namespace={NAMESPACE}", "--selector=app.kubernetes.io/name=lahar", "--prefix", "--tail=-1"
        return self._cluster.kubectl("logs", *flags, "--ignore-errors").stdout
