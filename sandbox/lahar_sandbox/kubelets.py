"""One process that stands in for the kubelets of all simulated nodes. It takes each bound pod through its steps."""

import argparse
import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass

from lahar_api.kinds import NODE, POD
from lahar_api.node import Node
from lahar_api.pod import Pod
from lahar_api.shared_gpus import REGISTER
from lahar_kube.client import STRATEGIC_PATCH, Client, path_of
from lahar_kube.credentials import Credentials
from lahar_kube.errors import ApiError
from lahar_kube.informer import Informer
from lahar_kube.store import Store
from lahar_sandbox import device_plugin
from lahar_sandbox.pod_life import KUBELET_STATE, KubeletState, Step, next_step, parse_time, status_after

log = logging.getLogger("kubelets")

_CONCURRENT_WRITES = 16
_RETRY_SECONDS = 0.2


@dataclass
class _PendingStep:
    step: Step
    due: float
    task: asyncio.Task[None]


class Kubelets:
    def __init__(self, client: Client, tasks: asyncio.TaskGroup, run_time: float, real_nodes: Set[str]) -> None:
        self._client, self._tasks, self._run_time, self._real_nodes = client, tasks, run_time, real_nodes
        self._pending: dict[str, _PendingStep] = {}  # By the pod's UID.
        self._writes = asyncio.Semaphore(_CONCURRENT_WRITES)
        self._states: dict[str, KubeletState] = {}  # By node, of the kubelets that are not running normally.
        # By UID, for pods with shared cards: the device plugin's error, if any, or None until it has answered.
        self._admissions: dict[str, str | None] = {}
        self._admitting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # A kubelet admits one pod at a time.
        self._store = Store()
        self._store.listen(NODE, self._on_node)
        self._store.listen(POD, self._on_pod)

    async def run(self) -> None:
        nodes = Informer(self._client, self._store, NODE)
        self._tasks.create_task(nodes.run())
        await nodes.listed.wait()
        await Informer(self._client, self._store, POD).run()

    def _on_node(self, _: Node | None, node: Node | None) -> None:
        if node is None:
            return  # Deleting a Node object neither stops nor starts its kubelet.
        before = self._states.pop(node.key, None)
        annotated = node.metadata.annotations.get(KUBELET_STATE)
        if annotated in (KubeletState.SHUTTING_DOWN, KubeletState.STOPPED):
            self._states[node.key] = KubeletState(annotated)
        if self._states.get(node.key) != before:
            for pod in self._store.all(POD):
                if pod.spec.node_name == node.key:
                    self._on_pod(pod, pod)

    def _on_pod(self, old: Pod | None, pod: Pod | None) -> None:
        if before := self._pending.pop(old.metadata.uid, None) if old else None:
            before.task.cancel()
        if old and (pod is None or pod.metadata.uid != old.metadata.uid):
            self._admissions.pop(old.metadata.uid, None)
        if pod is None or not pod.spec.node_name or pod.spec.node_name in self._real_nodes:
            return
        step = next_step(pod, self._run_time, self._states.get(pod.spec.node_name, KubeletState.RUNNING))
        if pod.status.phase == "Pending" and self._needs_cards(pod):
            step = self._once_admitted(pod, step)
        if step:
            due = before.due if before and before.step == step else time.monotonic() + step.after
            self._pending[pod.metadata.uid] = _PendingStep(
                step, due, self._tasks.create_task(self._take(pod, step, due))
            )

    def _needs_cards(self, pod: Pod) -> bool:
        node = self._store.get(NODE, pod.spec.node_name)
        if not node or REGISTER not in node.metadata.annotations or node.key in self._states or pod.metadata.deleting:
            return False
        begun = pod.metadata.uid in self._admissions
        return begun or bool(device_plugin.calls_for(pod) and not device_plugin.is_served(pod))

    def _once_admitted(self, pod: Pod, step: Step | None) -> Step | None:
        if pod.metadata.uid not in self._admissions:
            self._admissions[pod.metadata.uid] = None
            self._tasks.create_task(self._admit(pod))
        if error := self._admissions[pod.metadata.uid]:
            message = f"Pod was rejected: Allocate failed due to {error}, which is unexpected"
            return Step("reject", reason="UnexpectedAdmissionError", message=message)
        return None if error is None else step

    async def _admit(self, pod: Pod) -> None:
        node, error = pod.spec.node_name, ""
        async with self._admitting[node]:
            for count in device_plugin.calls_for(pod):
                error = error or await self._call_device_plugin(node, count)
        if pod.metadata.uid in self._admissions:
            self._admissions[pod.metadata.uid] = error
            latest = self._store.get(POD, pod.key)
            self._on_pod(latest, latest)

    async def _call_device_plugin(self, node: str, count: int) -> str:
        try:
            pods = await self._client.list(POD, fields=f"spec.nodeName={node},status.phase=Pending")
            served, annotations, error = device_plugin.allocate(node, pods, count)
            if served:
                await self._client.patch(POD, served.key, {"metadata": {"annotations": annotations}})
        except ApiError as failure:
            error = str(failure)
        return f"rpc error: code = Unknown desc = {error}" if error else ""

    async def _take(self, pod: Pod, step: Step, due: float) -> None:
        await asyncio.sleep(due - time.monotonic())
        while True:
            try:
                async with self._writes:
                    await self._write(pod, step)
                return
            except ApiError as error:
                if not error.transient:
                    if error.status not in (404, 409):  # Then the pod has changed, and the watch will say how.
                        log.warning("cannot %s pod %s: %s", step.action, pod.key, error)
                    return
            await asyncio.sleep(_RETRY_SECONDS)

    async def _write(self, pod: Pod, step: Step) -> None:
        if step.action == "remove":
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}}
            await self._client.request("DELETE", path_of(POD, pod.key), options)
        else:
            unchanged = {"resourceVersion": pod.metadata.resource_version}
            change = {"metadata": unchanged, "status": status_after(pod, step, time.time())}
            await self._client.request("PATCH", f"{path_of(POD, pod.key)}/status", change, content_type=STRATEGIC_PATCH)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run-time", type=parse_time, default="forever", help="for pods that do not give their own")
    parser.add_argument("--except-node", action="append", default=[], help="a node that has a real kubelet")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    async with Client(Credentials()) as client, asyncio.TaskGroup() as tasks:
        await Kubelets(client, tasks, options.run_time, set(options.except_node)).run()


if __name__ == "__main__":
    asyncio.run(main())
