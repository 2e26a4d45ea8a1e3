import copy

import msgspec
import pytest

from lahar_api.job import JobSpec
from lahar_api.steps import patched

DELETE, REPLACE = {"$patch": "delete"}, {"$patch": "replace"}
A, B = {"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
MAIN = {"name": "main", "image": "v1", "args": ["a", "b"], "env": [A, B]}
SIDE = {"name": "side", "image": "s"}
DATA = {"mountPath": "/data", "volumeClaimName": "data"}


def task(name, *containers, **fields):
    return {"name": name, "template": {"spec": {"containers": list(containers)}}} | fields


def main(**fields):
    return {"tasks": [task("w", {"name": "main"} | fields)]}


def with_main(container):
    return {"tasks": [PS, task("w", container, SIDE, replicas=2)]}


PS, W = task("ps", SIDE, replicas=1), task("w", MAIN, SIDE, replicas=2)
BASE = {"queue": "q", "plugins": {"ssh": [], "svc": []}, "volumes": [DATA], "tasks": [PS, W]}
B2, C = {"name": "B", "value": "2"}, {"name": "C", "value": "3"}

CASES = {
    "no patch": ({}, {}),
    "a field": ({"queue": "default", "maxRetry": 0}, {"queue": "default", "maxRetry": 0}),
    "a task by name": ({"tasks": [{"name": "w", "replicas": 8}]}, {"tasks": [PS, W | {"replicas": 8}]}),
    "a new task goes last": ({"tasks": [task("x", SIDE)]}, {"tasks": [PS, W, task("x", SIDE)]}),
    "a container by name": (main(image="v2"), with_main(MAIN | {"image": "v2"})),
    "arguments are replaced": (main(args=["c"]), with_main(MAIN | {"args": ["c"]})),
    "a variable has one source": (main(env=[C, B2]), with_main(MAIN | {"env": [A, B2, C]})),
    "a job's volume by path": ({"volumes": [DATA | {"volumeClaimName": "b"}]},) * 2,
    "nulls change nothing": ({"queue": None, "tasks": [{"name": "w", "template": {"spec": {"containers": None}}}]}, {}),
    "deleting an entry": ({"tasks": [{"name": "ps"} | DELETE, {"name": "absent"} | DELETE]}, {"tasks": [W]}),
    "deleting a field": ({"plugins": {"ssh": DELETE}}, {"plugins": {"svc": []}}),
    "replacing a map": ({"plugins": REPLACE | {"env": []}}, {"plugins": {"env": []}}),
    "replacing a list": (main(env=[REPLACE, C]), with_main(MAIN | {"env": [C]})),
}


@pytest.mark.parametrize(("patch", "changed"), CASES.values(), ids=CASES)
def test_a_patch_is_merged(patch, changed):
    spec = msgspec.convert(copy.deepcopy(BASE), JobSpec)
    assert patched(spec, patch) == BASE | changed
    assert spec == msgspec.convert(BASE, JobSpec)


def test_a_task_without_a_name_is_patched_by_its_default_name():
    spec = msgspec.convert({"tasks": [{"replicas": 1}]}, JobSpec)
    patch = {"tasks": [{"name": "default0", "replicas": 2}]}
    assert patched(spec, patch) == patch
