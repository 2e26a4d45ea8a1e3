"""The stand-in for Volcano's vGPU device plugin."""

import pytest

from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod, PodStatus
from lahar_api.shared_gpus import ASSIGNED_NODE, ASSIGNED_TIME, BIND_PHASE, REGISTER, TO_ALLOCATE
from lahar_sandbox.device_plugin import allocate
from lahar_sandbox.nodes import data_centre

ONE, TWO = "x,NVIDIA,1,0:", "x,NVIDIA,1,0:y,NVIDIA,1,0:"


def bound(name, cards, time, phase="allocating", node="n"):
    annotations = {TO_ALLOCATE: cards, ASSIGNED_TIME: str(time), BIND_PHASE: phase, ASSIGNED_NODE: node}
    return Pod(ObjectMeta(name, annotations=annotations), status=PodStatus(phase="Pending"))


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        ([bound("new", ONE, 10), bound("old", ONE, 9)], ("old", {TO_ALLOCATE: "", BIND_PHASE: "success"}, "")),
        ([bound("p", f";{ONE};{TWO}", 1)], ("p", {TO_ALLOCATE: f";;{TWO}", BIND_PHASE: "allocating"}, "")),
        ([bound("p", TWO, 1)], ("p", {BIND_PHASE: "failed"}, "device number not matched")),
        ([bound("p", "", 1)], ("p", {BIND_PHASE: "failed"}, "device request not found")),
        ([bound("p", ONE, 1, "success"), bound("q", ONE, 1, node="m")], (None, {}, "cannot get valid pod")),
    ],
)
def test_a_call_for_one_card(pods, expected):
    served, annotations, error = allocate("n", pods, 1)
    assert (served and served.metadata.name, annotations, error) == expected


def test_a_node_registers_and_advertises_its_cards():
    node, _rack, _spine = data_centre(0, 0, 4, shared_gpu_nodes=1)
    assert node["metadata"]["annotations"][REGISTER].startswith(
        "GPU-vgpu-0-0,10,24000,NVIDIA-NVIDIA L4,true,hami-core:"
    )
    advertised = {name: amount for name, amount in node["status"]["allocatable"].items() if "/" in name}
    assert advertised == {
        "volcano.sh/vgpu-number": "40",
        "volcano.sh/vgpu-memory": "96000",
        "volcano.sh/vgpu-cores": "400",
    }
