import re
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.kinds import JOB
from lahar_client.jobs.submission import Submission, manifest_of
from lahar_client.jobs.values import read_array, read_time, verbatim
from lahar_operator.plugins.pipeline import JobPlugins
from lahar_webhooks.offline.objects import object_findings

HOUR, DAY = 3600, 86400


def manifest(**options):
    return manifest_of(Submission(**{"name": "train", "image": "trainer", "command": ["run"]} | options))


def container(job, task=0, index=0):
    job = msgspec.convert(job, Job)
    task = job.spec.tasks[task]
    return JobPlugins(job).apply({"metadata": {}, **task.template}, task, index)["spec"]["containers"][0]


def variables(container):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in container.get("env", ())}


TIMES = {
    "90m": 90 * 60,
    "1h30m": 90 * 60,
    "3d": 3 * DAY,
    "1.5d": 36 * HOUR,
    "1d12h": 36 * HOUR,
    "0.2s": 1,
    "1.1h": 3960,
    "48:00:00": 2 * DAY,
    "1-12": 36 * HOUR,
    "1-12:30": 36 * HOUR + 1800,
    "0-00:01:05": 65,
    timedelta(days=2): 2 * DAY,
}


@pytest.mark.parametrize(("time", "seconds"), TIMES.items(), ids=str)
def test_times(time, seconds):
    assert read_time(time) == seconds


ARRAYS = {"0-2": [0, 1, 2], "7, 1,4-5,4": [1, 4, 5, 7], "0-25:10": [0, 10, 20], "3": [3]}


@pytest.mark.parametrize(("text", "indexes"), ARRAYS.items())
def test_arrays(text, indexes):
    assert read_array(text) == indexes


MISTAKES = [
    ({"time": "90"}, "write 90m"),
    ({"time": "4:30"}, "4m30s, which Slurm would take it for, or 4h30m"),
    ({"time": "0"}, "above 0"),
    ({"time": timedelta(0)}, "above 0"),
    ({"time": "1d-4h"}, "not a length of time"),
    ({"time": "4 hours"}, "not a length of time"),
    ({"time": "999999d"}, "at most"),
    ({"memory": "4096"}, "give a unit"),
    ({"memory": "512m"}, "give a unit"),
    ({"memory": "16GB"}, "16Gi"),
    ({"cpus": 0}, "above 0"),
    ({"nodes": 0}, "at least 1"),
    ({"gpus": 0.5}, "whole number"),
    ({"array": "0-9%2"}, "not supported"),
    ({"array": "9-0"}, "rising"),
    ({"array": "0-9:0"}, "rising"),
    ({"array": "0-999999999"}, "limit of 50,000"),
    ({"array": "1-1001"}, "as 0-1000"),
    ({"array": "0-9", "nodes": 2}, "one pod"),
    ({"volumes": ["/home/me:/data"]}, "CLAIM:/path"),
    ({"volumes": ["data:relative"]}, "CLAIM:/path"),
    ({"command": "python train.py"}, "list of strings"),
    ({"command": ["train", 3]}, "must be text"),
    ({"command": ["caf\udce9"]}, "UTF-8"),
    ({"framework": "jax"}, "none of pytorch"),
    ({"nodes": 2, "env": {"MASTER_PORT": "1"}}, "Lahar sets MASTER_PORT"),
    ({"resources": {"cpu": 2}}, "option of its own"),
    ({"image": ""}, "image"),
]


@pytest.mark.parametrize(("options", "words"), MISTAKES, ids=ascii)
def test_a_mistake_is_named(options, words):
    with pytest.raises(UserError, match=re.escape(words)):
        manifest(**options)


@pytest.mark.parametrize(
    "options",
    [
        {"name": ""},
        {"nodes": 2, "gpus": 8, "memory": "1Gi", "time": "3d", "volumes": ["a:/a:ro", "secret/b:/b", "configmap/c:/c"]},
        {"nodes": 2, "framework": "tensorflow", "workdir": "/w", "node_selector": {"a": "b"}, "labels": {"a": "b"}},
        {"nodes": 2, "framework": "mpi", "priority_class": "high", "resources": {"rdma/hca": 1}},
        {"array": "0-9", "time": "1h"},
        {"array": "1,5"},
    ],
    ids=str,
)
def test_admission_has_nothing_to_say(options):
    assert object_findings(JOB, manifest(**options)) == []


def test_torchrun_needs_no_flags_even_after_the_job_is_renamed():
    job = manifest(nodes=3, gpus=8)
    job["metadata"]["name"] = "other"
    assert {name: value for name, value in variables(container(job, index=2)).items() if name.startswith("PET_")} == {
        "PET_NNODES": "3",
        "PET_NODE_RANK": "2",
        "PET_NPROC_PER_NODE": "8",
        "PET_MASTER_ADDR": "other-worker-0.other",
        "PET_MASTER_PORT": "23456",
    }


def test_one_node_uses_all_its_gpus_unless_told_otherwise():
    assert variables(container(manifest(gpus=4))) == {"PET_NPROC_PER_NODE": "4"}
    assert variables(container(manifest(gpus=4, env={"PET_NPROC_PER_NODE": "1"}))) == {"PET_NPROC_PER_NODE": "1"}


@pytest.mark.parametrize(
    ("options", "attempts"), [({}, 1), ({"retries": 1}, 2), ({"nodes": 2}, 3), ({"nodes": 2, "retries": 0}, 1)]
)
def test_attempts(options, attempts):
    spec = msgspec.convert(manifest(**options), Job).spec
    assert (spec.max_retry if spec.policies else 1) == attempts
    assert [each.action for each in spec.policies] == ["RestartJob"] * bool(options)


def test_a_claim_that_is_mounted_twice_is_one_volume():
    pod = manifest(volumes=["data:/a", "data:/b:ro"])["spec"]["tasks"][0]["template"]["spec"]
    assert pod["volumes"] == [{"name": "volume-0", "persistentVolumeClaim": {"claimName": "data"}}]
    assert [each.get("readOnly") for each in pod["containers"][0]["volumeMounts"]] == [None, True]


def test_the_time_of_an_array_is_for_each_index():
    job = manifest(array="0-9", time="1h")
    assert "annotations" not in job["metadata"]
    assert job["spec"]["tasks"][0]["template"]["spec"]["activeDeadlineSeconds"] == HOUR


def as_the_container_gets_it(text):
    """Every variable counts as defined, and any character past ASCII that follows a $ as garbled."""
    return re.sub(r"\$(\$|\([^)]*\)|[^\x00-\x7f])", lambda found: "$" if found[1] == "$" else "?", text)


@given(st.text("$()aé "))
def test_text_reaches_the_container_unchanged(text):
    assert as_the_container_gets_it(verbatim(text)) == text


def test_arguments_and_variables_are_escaped_only_where_they_must_be():
    main = container(manifest(command=["a b; $HOME", "$(HOME)", ""], env={"PRICE": "$$5"}))
    assert (main["command"], variables(main)) == (["a b; $HOME", "$$(HOME)", ""], {"PRICE": "$$$5"})
