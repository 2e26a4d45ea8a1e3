"""Defaults on create, what an update keeps of them, and what it may change."""

import copy

import msgspec
import pytest

from lahar_api.job import Job
from lahar_api.job_defaults import defaulted, with_defaults, with_kept_defaults
from lahar_webhooks.jobs.updates import update_findings
from lahar_webhooks.patches import patch_between
from tests.e2e.support.objects import job, task
from tests.unit.webhooks.expecting import expect

FIXED = "job updates may not change fields other than"
POD = "tasks/0/template/spec"


def edited(document, changes):
    """Keys are paths below the spec. None removes a field."""
    document = copy.deepcopy(document)
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("/"))
        place = document["spec"]
        for step in parents:
            place = place[step]
        if value is None:
            del place[last]
        else:
            place[last] = value
    return document


def added(document):
    patch = patch_between(document, with_defaults(document, "lahar"))
    return {step["path"].removeprefix("/spec/"): step["value"] for step in patch}


def test_the_defaults_of_a_bare_job():
    assert added(job("j", {"replicas": 2}, {"name": ""})) == {
        "queue": "default",
        "schedulerName": "lahar",
        "maxRetry": 3,
        "minAvailable": 2,
        "tasks/0/name": "default0",
        "tasks/0/maxRetry": 3,
        "tasks/0/minAvailable": 2,
        "tasks/1/name": "default1",
        "tasks/1/maxRetry": 3,
        "tasks/1/minAvailable": 0,
    }


PARTITIONS = {"totalPartitions": 3, "partitionSize": 2, "minPartitions": 2}
DEFAULTS = {
    "the job's minimum sums the tasks'": (job("j", task("a", 3, minAvailable=1), task("b", 2)), "minAvailable", 3),
    "0 is no minimum for a job": (job("j", task("a", 3), minAvailable=0), "minAvailable", 3),
    "a job's own minimum stays": (job("j", task("a", 3), minAvailable=1), "minAvailable", None),
    "0 is a minimum for a task": (job("j", task("a", 3, minAvailable=0)), "tasks/0/minAvailable", None),
    "partitions set a task's minimum": (job("j", task("a", 6, partitionPolicy=PARTITIONS)), "tasks/0/minAvailable", 4),
    "0 retries mean 3": (job("j", task("a"), maxRetry=0), "maxRetry", 3),
    "the host's network": (
        job("j", task("a", pod={"hostNetwork": True})),
        f"{POD}/dnsPolicy",
        "ClusterFirstWithHostNet",
    ),
    "a DNS policy stays": (
        job("j", task("a", pod={"hostNetwork": True, "dnsPolicy": "None"})),
        f"{POD}/dnsPolicy",
        None,
    ),
    "mpi implies ssh": (job("j", task("a"), plugins={"mpi": []}), "plugins/ssh", []),
    "given arguments stay": (job("j", task("a"), plugins={"ray": [], "svc": ["--x"]}), "plugins/svc", None),
    "an error is left for the schema": (job("j", task("a", -1)), "tasks/0/minAvailable", None),
}


@pytest.mark.parametrize(("document", "path", "value"), DEFAULTS.values(), ids=DEFAULTS)
def test_defaults(document, path, value):
    assert added(document).get(path) == value


FILE = job(
    "j",
    task("master", 4, cpu="1000m", pod={"hostNetwork": True, "hostPID": False}),
    {"replicas": 2, "template": {"spec": {"containers": [{"name": "main", "image": "busybox"}]}}},
    plugins={"pytorch": [], "env": []},
    volumes=[{"mountPath": "/new", "volumeClaim": {}}, {"mountPath": "/old", "volumeClaimName": "data"}],
)
STORED = edited(with_defaults(FILE, "volcano"), {"volumes/0/volumeClaimName": "j-pvc-1"})


def test_a_job_stored_without_admission_is_read_with_the_same_defaults():
    assert defaulted(msgspec.convert(FILE, Job), "volcano") == msgspec.convert(with_defaults(FILE, "volcano"), Job)


def test_an_unchanged_file_changes_nothing():
    assert with_kept_defaults(FILE, STORED) == STORED


@pytest.mark.parametrize(("replicas", "minimums"), [(8, (6, 4)), (1, (3, 1)), (0, (2, 0))])
def test_a_file_without_minimums_scales(replicas, minimums):
    kept = with_kept_defaults(edited(FILE, {"tasks/0/replicas": replicas}), STORED)
    assert (kept["spec"]["minAvailable"], kept["spec"]["tasks"][0]["minAvailable"]) == minimums
    expect(update_findings(kept, STORED))


UPDATES = {
    "nothing": ({},),
    "scale and priority": (
        {"tasks/0/replicas": 9, "tasks/0/minAvailable": 1, "minAvailable": 2, "priorityClassName": "a"},
    ),
    "the name of a claim that the job makes": ({"volumes/0/volumeClaimName": "j-pvc-2"},),
    "a round trip through a Go client": (
        {
            f"{POD}/containers/0/resources": {"requests": {"cpu": "1"}},
            f"{POD}/hostPID": None,
            "tasks/1/template/metadata": {"creationTimestamp": None},
            "tasks/1/template/spec/containers/0/resources": {},
        },
    ),
    "a task's minimum above its replicas": (
        {"tasks/0/minAvailable": 5},
        ("spec.tasks[0].minAvailable", "'minAvailable' must be <= 'replicas' in task"),
    ),
    "the job's minimum is not overwritten": (
        {"tasks/0/replicas": 1, "tasks/0/minAvailable": None},
        ("spec.minAvailable", "job 'minAvailable' must not be greater than total replicas"),
    ),
    "scale past the limit": ({"tasks/0/replicas": 2_000_000_000}, ("spec.tasks[0].replicas", "past the limit")),
    "a task less": ({"tasks/1": None}, ("spec.tasks", "job updates may not add or remove tasks")),
    "two fixed fields": (
        {"schedulerName": "other", "maxRetry": 9},
        ("spec.schedulerName", FIXED),
        ("spec.maxRetry", "3 would become 9"),
    ),
    "a request": (
        {f"{POD}/containers/0/resources/requests/cpu": "2"},
        ("spec.tasks[0].template.spec.containers[0].resources.requests.cpu", FIXED),
    ),
    "a false that is not the default": (
        {f"{POD}/automountServiceAccountToken": False},
        ("spec.tasks[0].template.spec.automountServiceAccountToken", FIXED),
    ),
    "a time to live of 0": ({"ttlSecondsAfterFinished": 0}, ("spec.ttlSecondsAfterFinished", FIXED)),
    "a plugin less": ({"plugins/env": None}, ("spec.plugins.env", FIXED)),
    "another existing claim": ({"volumes/1/volumeClaimName": "other"}, ("spec.volumes[1].volumeClaimName", FIXED)),
}


@pytest.mark.parametrize("case", UPDATES.values(), ids=UPDATES)
def test_updates(case):
    changes, *wanted = case
    expect(update_findings(with_kept_defaults(edited(STORED, changes), STORED), STORED), *wanted)


def test_a_partitioned_task_cannot_scale():
    stored = with_defaults(job("j", task("a", 6, partitionPolicy=PARTITIONS)), "volcano")
    findings = update_findings(edited(stored, {"tasks/0/replicas": 8}), stored)
    expect(findings, ("spec.tasks[0].replicas", "not equal to TotalPartitions*PartitionSize"))


OLD_ERRORS = {
    "an unknown plugin": {"plugins/nothing": []},
    "a minimum out of reach": {"minAvailable": 99},
    "an unknown action": {"policies": [{"action": "Reboot"}]},
    "too many replicas": {"tasks/0/replicas": 60_000},
    "an unreadable template": {f"{POD}/containers": 5},
    "no defaults": {"tasks/1/name": None, "tasks/1/minAvailable": None, "schedulerName": None},
}


@pytest.mark.parametrize("error", OLD_ERRORS.values(), ids=OLD_ERRORS)
def test_an_old_error_does_not_block_the_controller(error):
    stored = edited(STORED, error | {"volumes/0/volumeClaimName": None})
    named = edited(stored, {"volumes/0/volumeClaimName": "j-pvc-1"})
    assert with_kept_defaults(named, stored) == named
    expect(update_findings(named, stored))
