"""One process that stands in for the kubelets of all simulated nodes. It takes each bound pod through its steps."""

import argparse
import asyncio
import contextlib
import logging
import time
from collections.abc import Set
from dataclasses import dataclass

from lahar_api.kinds import POD
from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_kube.client import STRATEGIC_PATCH, Client, path_of
from lahar_kube.credentials import Credentials
from lahar_kube.decoding import decode
from lahar_kube.errors import ApiError
from lahar_sandbox.pod_life import Step, next_step, parse_time, status_after

log = logging.getLogger("kubelets")

_CONCURRENT_WRITES = 16
_RETRY_SECONDS = 0.2


@dataclass
class _Coming:
    step: Step
    due: float
    task: asyncio.Task[None]


class Kubelets:
    def __init__(self, client: Client, tasks: asyncio.TaskGroup, run_time: float, real_nodes: Set[str]) -> None:
        self._client, self._tasks, self._run_time, self._real_nodes = client, tasks, run_time, real_nodes
        self._coming: dict[str, _Coming] = {}  # By the pod's UID.
        self._writes = asyncio.Semaphore(_CONCURRENT_WRITES)

    async def follow(self) -> None:
        while True:
            with contextlib.suppress(ApiError):  # The API server is away, or the watch has expired: list again.
                await self._list_and_watch()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _list_and_watch(self) -> None:
        gone, latest = set(self._coming), ""
        async for pods, version in self._client.pages(POD):
            latest = version
            for pod in pods:
                gone.discard(pod.metadata.uid)
                self._observe(pod)
        for uid in gone:
            self._forget(uid)
        async for events in self._client.watch(POD, latest):
            for event in events:
                pod = decode(POD, event.object)
                if event.type == "DELETED":
                    self._forget(pod.metadata.uid)
                else:
                    self._observe(pod)

    def _forget(self, uid: str) -> _Coming | None:
        if coming := self._coming.pop(uid, None):
            coming.task.cancel()
        return coming

    def _observe(self, pod: Object) -> None:
        before = self._forget(pod.metadata.uid)
        if not isinstance(pod, Pod) or not pod.spec.node_name or pod.spec.node_name in self._real_nodes:
            return
        if step := next_step(pod, self._run_time):
            due = before.due if before and before.step == step else time.monotonic() + step.after
            self._coming[pod.metadata.uid] = _Coming(step, due, self._tasks.create_task(self._take(pod, step, due)))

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
        await Kubelets(client, tasks, options.run_time, set(options.except_node)).follow()


if __name__ == "__main__":
    asyncio.run(main())
