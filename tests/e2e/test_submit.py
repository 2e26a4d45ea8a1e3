"""Jobs from a command line, and from Python."""

import asyncio
import pickle
from datetime import timedelta

import pytest

import lahar
from tests.e2e.support import commands
from tests.e2e.support.objects import job, node, pod, pod_group, queue, task
from tests.e2e.support.waiting import eventually


@pytest.fixture
def here(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return {"namespace": cluster.namespace}


def test_a_command_line_becomes_a_gang_that_restarts_whole(cluster):
    cluster.create(node("a", gpu=8), node("b", gpu=8), queue("team"))
    options = ["--name=train", "-q", "team", "--nodes=2", "--gpus=8", "--time=3d", "--image=i"]
    assert commands.lahar(cluster, "submit", *options, "--", "torchrun", "t.py") == (0, "job/train created\n", "")
    assert set(cluster.expect_placed("train", 2).values()) == {"a", "b"}
    cluster.expect_phase("train", "Running")
    (listed,) = commands.lahar(cluster, "jobs", "-o", "json").json["items"]
    assert (listed["gpus"], listed["secondsAllowed"]) == (16, 3 * 86400)
    cluster.finish("train-worker-1", exit_code=1)
    eventually(lambda: cluster.get("Job", "train")["status"].get("retryCount"), equals=1)

    again = commands.lahar(cluster, "submit", *options, "--", "torchrun", "t.py")
    assert (again.code, again.err.endswith(f"or first: lahar delete train -n {cluster.namespace}\n")) == (1, True)
    code, out, err = commands.lahar(cluster, "submit", "--name=huge", "--gpus=16", "--image=i", "--", "run")
    assert (code, out) == (0, "job/huge created\n")
    assert err.startswith("warning: a pod of job huge asks for 16 GPUs, and no node has more than 8 GPUs")


@pytest.mark.parametrize(("array", "pods"), [("0-1", {"worker-0", "worker-1"}), ("3,7", {"3-0", "7-0"})])
def test_an_array_runs_as_room_allows_and_fails_if_any_index_does(cluster, here, array, pods):
    cluster.create(node("a", cpu=1))
    sweep = lahar.submit(["run"], name="sweep", image="i", array=array, **here)
    (first,) = cluster.expect_placed("sweep", 1)
    cluster.finish(first, exit_code=3)
    (second,) = {f"sweep-{each}" for each in pods} - {first}
    eventually(lambda: cluster.get("Pod", second)["status"]["phase"], equals="Running")
    cluster.finish(second)
    with pytest.raises(lahar.JobFailed, match="minSuccess") as failure:
        lahar.wait(sweep, timeout=20)
    assert pickle.loads(pickle.dumps(failure.value)).job.phase == "Failed"
    assert f"{first} on node a: container main exited with code 3" in lahar.explain(sweep)


def test_other_gangs_are_listed_beside_jobs_and_on_their_nodes(cluster):
    group = pod_group("g", minMember=1, labels={"team": "a"})
    cluster.create(node("a", gpu=8), group, pod("p", gpu=2, group="g"), job("train", task("w", gpu=4)))
    cluster.expect_placed("train", 1)
    eventually(lambda: cluster.status("PodGroup", "g").get("phase"), equals="Running")
    listed = commands.lahar(cluster, "jobs", "-o", "json").json
    assert {key: [each["gpus"] for each in views] for key, views in listed.items()} == {"items": [4], "podGroups": [2]}
    for choice in ("podgroup/g", "--selector=team=a"):
        assert [row.split()[0] for row in commands.lahar(cluster, "jobs", choice).out.splitlines()[1:]] == [
            "podgroup/g"
        ]
    assert commands.lahar(cluster, "explain", "deployment/web").code == 2
    (used,) = commands.lahar(cluster, "nodes", "a", "-o", "json").json["items"]
    assert (used["state"], used["used"]["nvidia.com/gpu"]) == ("InUse", "6")
    assert used["jobs"] == [f"{cluster.namespace}/pod/p", f"{cluster.namespace}/train"]


def test_from_python_where_a_loop_runs(cluster, here):
    async def notebook():
        train = lahar.submit(["run"], image="i", gpus=2, time=timedelta(hours=4), labels={"team": "a"}, **here)
        assert (train.name[:4], train.phase, train.gpus, train.time_left) == ("job-", "Pending", 2, timedelta(hours=4))
        with pytest.raises(TimeoutError, match="is Pending"):
            lahar.wait(train, timeout=0.2)
        cluster.create(node("a", gpu=2))
        assert lahar.wait(train, until="running", timeout=20).phase == "Running"
        assert [each.uid for each in lahar.list(selector="team=a", user=train.user, **here)] == [train.uid]
        assert lahar.list(user="nobody", **here) == []
        cluster.finish(f"{train.name}-worker-0")
        assert (lahar.wait(train.name, timeout=20, **here).time_left, lahar.get(train).phase) == (None, "Completed")

        lahar.delete(train)
        with pytest.warns(UserWarning, match="minSuccess"):
            lahar.submit(job(train.name, task("w"), minSuccess=2), **here)
        with pytest.raises(lahar.NotFound, match="another one"):
            lahar.delete(train)
        with pytest.raises(lahar.Error, match="unable to find job queue"):
            lahar.submit(image="i", queue="nowhere", **here)
        with pytest.raises(lahar.NotFound):
            lahar.get(lahar.submit(image="i", dry_run=True, **here))

    asyncio.run(notebook())
