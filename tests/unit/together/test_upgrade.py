"""An upgrade from 0.1.0 under running jobs disturbs none.

stored_by_0.1.0.jsonl is what a real API server held after that release had run the jobs below, less `managedFields`.
Its nodes and queues were those of `World`. Never edit it to make a test pass: clusters hold objects like these.
"""

import json
from pathlib import Path

import pytest

from lahar_api.kinds import JOB, JOB_FLOW, POD
from lahar_webhooks.offline.schemas import schema_findings
from tests.unit.dashboard.scene import kind_of
from tests.unit.together.referee import phase_of, retries_of
from tests.unit.together.world import World

STORED = [json.loads(line) for line in Path(__file__).with_name("stored_by_0.1.0.jsonl").read_text().splitlines()]
JOBS = {  # Each with its phase and its retries.
    "running": ("Running", 0),  # With the plugins of PyTorch.
    "half-done": ("Running", 0),  # Two of its three pods have succeeded, and one of those was deleted.
    "restarted": ("Running", 1),
    "pod-restarted": ("Running", 1),
    "admitted": ("Pending", 0),  # Its pod exists, and waits for room.
    "waiting": ("Pending", 0),  # It is not admitted.
    "suspended": ("Aborted", 0),
    "completed": ("Completed", 0),
    "failed": ("Failed", 1),
    "flow-step": ("Completed", 0),
    "flow-next": ("Running", 0),
}
MAY_CHANGE = (".resourceVersion", ".message", ".remedy")  # Wording is for people.


@pytest.fixture
def world():
    world = World("recommended", stored=[(kind_of(each), each) for each in STORED])
    yield world
    world.close()


def outcomes(world):
    return {job["metadata"]["name"]: (phase_of(job), retries_of(job)) for job in world.objects.all(JOB)}


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, f"{path}.{key}")


def test_nothing_is_made_or_deleted_and_no_field_is_lost(world):
    writes = []
    world.objects.listeners.append(lambda kind, old, new: writes.append((kind, old, new)))
    world.clock.advance(3600)
    world.expect_sound_rest()

    assert [(new or old)["metadata"]["name"] for kind, old, new in writes if kind is POD or not (old and new)] == []
    assert outcomes(world) == JOBS
    for stored in STORED:
        now = dict(leaves(world.objects.get(kind_of(stored), stored["metadata"]["name"])))
        changed = [path for path, value in leaves(stored) if now.get(path) != value]
        assert [path for path in changed if not (path in now and path.endswith(MAY_CHANGE))] == []


def test_the_jobs_go_on_from_where_they_were(world):
    made = []
    world.objects.listeners.append(
        lambda kind, old, new: kind is POD and not old and made.append(new["metadata"]["name"])
    )
    world.calm_down()
    world.end("restarted-w-0", code=1)
    world.end("half-done-w-2")
    world.end("flow-next-w-0")
    world.calm_down()

    moved_on = {"restarted": ("Running", 2), "half-done": ("Completed", 0), "flow-next": ("Completed", 0)}
    assert moved_on.items() <= outcomes(world).items()
    assert made == ["restarted-w-0"]
    assert world.objects.get(JOB, "half-done")["status"]["succeeded"] == 3
    assert world.objects.get(JOB_FLOW, "flow")["status"]["state"]["phase"] == "Succeed"
    world.objects.delete(JOB_FLOW, "flow")
    world.expect_all_to_end()


def test_the_crds_have_every_field_and_accept_every_value():
    """The API server would drop a field that they lack."""
    ours = [each for each in STORED if "volcano.sh" in each["apiVersion"]]
    assert {each["kind"] for each in ours} == {"Queue", "Job", "PodGroup", "JobTemplate", "JobFlow"}
    assert [str(finding) for each in ours for finding in schema_findings(kind_of(each), each)] == []
