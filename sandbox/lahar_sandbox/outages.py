"""Takes simulated nodes down and brings them back.

Only what a kubelet writes, and what its silence leads to, is written here. The taints, the evictions and the removal
of a deleted node's pods are the work of the real kube-controller-manager.
"""

import time
from collections.abc import Callable, Iterable, Sequence

from lahar_api.errors import UserError
from lahar_api.meta import Json
from lahar_api.wording import did_you_mean
from lahar_kube.client import STRATEGIC_PATCH
from lahar_sandbox.api import Api, Refused
from lahar_sandbox.pod_life import KUBELET_STATE, SHUTDOWN_GRACE_SECONDS, KubeletState, api_time

# The node's Ready condition: its status, reason and message.
_READY = {
    KubeletState.RUNNING: ("True", "Simulated", ""),
    KubeletState.SHUTTING_DOWN: ("False", "KubeletNotReady", "node is shutting down"),
    KubeletState.STOPPED: ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status."),
}
_NOT_READY_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_PATIENCE_SECONDS = 30


def fail_nodes(api: Api, names: Sequence[str]) -> None:
    """The nodes stop answering, and their pods stay as they were."""
    _expect_known(names, _existing(api))
    for name in names:
        _set_state(api, name, KubeletState.STOPPED)
        _set_pods_ready(api, name, "False")
    _wait_until(lambda name: _is_tainted(api, name), names, "is not tainted")


def shut_down_nodes(api: Api, names: Sequence[str]) -> None:
    """The kubelets terminate their pods, and then the nodes stop answering."""
    _expect_known(names, _existing(api))
    for name in names:
        if api.get("Node", name)["metadata"].get("annotations", {}).get(KUBELET_STATE) == KubeletState.STOPPED:
            raise UserError(f"node {name} is down, so its kubelet cannot shut it down; start it first")
    for name in names:
        _set_state(api, name, KubeletState.SHUTTING_DOWN)
    _wait_until(lambda name: _is_tainted(api, name), names, "is not tainted")
    _wait_until(lambda name: not _active_pods(api, name), names, "still has pods", SHUTDOWN_GRACE_SECONDS)
    fail_nodes(api, names)


def delete_nodes(api: Api, names: Sequence[str]) -> None:
    """The machines are gone along with their Node objects, as when a cloud takes spot instances back."""
    _expect_known(names, _existing(api))
    for name in names:
        api.patch("Node", name, {"metadata": {"annotations": {KUBELET_STATE: KubeletState.STOPPED}}})
        api.delete("Node", name)


def start_nodes(api: Api, names: Sequence[str], originals: Iterable[Json]) -> None:
    """A node that was deleted is created again from its original."""
    existing = _existing(api)
    original = {each["metadata"]["name"]: each for each in originals if each["kind"] == "Node"}
    _expect_known(names, existing | original.keys())
    for name in names:
        if name in existing:
            _set_state(api, name, KubeletState.RUNNING)
        else:
            api.create(original[name])
        _set_pods_ready(api, name, "True")
    _wait_until(lambda name: not _is_tainted(api, name), names, "is still tainted")


def _existing(api: Api) -> set[str]:
    return {node["metadata"]["name"] for node in api.items("Node")}


def _expect_known(names: Sequence[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f'the sandbox has no node "{name}"{did_you_mean(name, sorted(known))}')


def _set_state(api: Api, name: str, state: KubeletState) -> None:
    status, reason, message = _READY[state]
    annotations = {KUBELET_STATE: None if state is KubeletState.RUNNING else state}
    change = _ready_patch(status, reason=reason, message=message) | {"metadata": {"annotations": annotations}}
    api.call("PATCH", api.path("Node", f"{name}/status"), change, {"Content-Type": STRATEGIC_PATCH})


def _set_pods_ready(api: Api, node: str, status: str) -> None:
    """The node lifecycle controller marks pods as not ready only if it saw the heartbeats stop, and there are none."""
    for pod in _active_pods(api, node):
        if pod["status"]["phase"] == "Running":
            meta = pod["metadata"]
            path = api.path("Pod", f"{meta['name']}/status", meta["namespace"])
            change = _ready_patch(status) | {"metadata": {"resourceVersion": meta["resourceVersion"]}}
            try:
                api.call("PATCH", path, change, {"Content-Type": STRATEGIC_PATCH})
            except Refused as refusal:
                if refusal.status not in (404, 409):  # Then the pod has just ended, or is being deleted.
                    raise


def _ready_patch(status: str, **more: str) -> Json:
    condition = {"type": "Ready", "status": status, "lastTransitionTime": api_time(time.time()), **more}
    return {"status": {"conditions": [condition]}}


def _active_pods(api: Api, node: str) -> list[Json]:
    fields = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
    return list(api.call("GET", "/api/v1/pods", fieldSelector=fields)["items"])


def _is_tainted(api: Api, name: str) -> bool:
    return any(taint["key"] in _NOT_READY_TAINTS for taint in api.get("Node", name).get("spec", {}).get("taints", ()))


def _wait_until(holds: Callable[[str], bool], names: Sequence[str], problem: str, expected_seconds: float = 0) -> None:
    seconds = expected_seconds + _PATIENCE_SECONDS
    deadline = time.monotonic() + seconds
    for name in names:
        while not holds(name):
            if time.monotonic() > deadline:
                raise UserError(f"node {name} {problem} after {seconds} s; see the sandbox's logs")
            time.sleep(0.05)
