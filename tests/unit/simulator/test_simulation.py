"""`lahar simulate`, `lahar plan` and the snapshot format, on files."""

import gzip
import json
from xml.etree import ElementTree

import msgspec
import pytest
import yaml

from lahar_api import keys
from lahar_api.job import Job
from lahar_api.meta import timestamp
from lahar_api.run_times import MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_api.shared_gpus import USE_MODELS
from lahar_cli.main import main
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED
from lahar_scheduler.profiles import GPU_CLUSTER
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_simulator import snapshots
from lahar_simulator.admitting import SUBMIT_AFTER
from tests.e2e.support.objects import container, job, node, pod, pod_group, priority_class, queue, scheduler_conf, task
from tests.e2e.support.shared_gpus import shared_job, shared_node, sharing
from tests.unit.scheduler.placement.builders import claim, storage_class
from tests.unit.scheduler.world import World

HOUR = 3600
PREEMPTING = scheduler_conf("enqueue, allocate, preempt", ["priority", "gang"], ["predicates"])


@pytest.fixture
def lahar(monkeypatch, capsys, tmp_path):
    """Runs a command among the given files. Returns its JSON, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, content in files.items():
            content = yaml.safe_dump_all(content) if isinstance(content, list) else content
            (tmp_path / name.replace("_", ".")).write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setattr("sys.argv", ["lahar", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        return err if exit.value.code else json.loads(out) if "-o json" in line else out

    return run


def line(submit, run, size, estimate, asked=None):
    return f"1 {submit} 0 {run} {size} -1 -1 {size if asked is None else asked} {estimate} -1 1 1 1 -1 -1 -1 -1 -1\n"


# On two nodes, the small jobs overlap for ten hours, so first fit never has room for the wide one.
STARVING = "; a log\n" + line(0, HOUR, 1, HOUR) + line(1, HOUR, 2, HOUR)
STARVING += "".join(line(n * HOUR // 2, HOUR, 1, HOUR) for n in range(1, 19))


def test_two_configurations_side_by_side(lahar, tmp_path):
    command = "simulate a.swf --nodes 2 --scheduler-conf off.yaml --scheduler-conf <on>.yaml --chart c.svg -o json"
    off, on = lahar(command, a_swf=STARVING, off_yaml=SHIPPED, **{"<on>_yaml": RECOMMENDED})
    assert (off["wide_mean_wait_hours"], on["wide_mean_wait_hours"]) == (10, 1)
    assert off["jobs"] == on["jobs"] == 20
    assert "<on>.yaml" in ElementTree.parse(tmp_path / "c.svg").getroot().itertext()


def test_the_figures(lahar):
    log = line(0, 100, 2, 100) + line(0, 999, 1, 100, asked=2) + line(0, 0, 1, 5) + line(0, 5, 3, 5)
    figures = lahar("simulate a.swf --nodes 2 -o json", a_swf=log)
    assert (figures["jobs"], figures["left_out"], figures["never_started"]) == (3, 1, 1)
    assert (figures["slowdown"], figures["use"]) == (1.5, {"cpu": 1})


SAVED_AS = {
    "gzipped": ("a_swf_gz", gzip.compress(STARVING.encode())),
    "from Windows": ("a_swf", ("\ufeff" + STARVING.replace("\n", "\r\n")).encode()),
    "with tabs and blank lines": ("a_txt", STARVING.replace(" ", "\t").replace("\n", "\n\n")),
}


@pytest.mark.parametrize(("name", "content"), SAVED_AS.values(), ids=SAVED_AS)
def test_a_log_as_people_save_it(lahar, name, content):
    expected = lahar("simulate clean.swf --nodes 2", clean_swf=STARVING)
    assert lahar(f"simulate {name.replace('_', '.')} --nodes 2", **{name: content}) == expected


BAD = {
    "a short line": ("a.swf --nodes 1", {"a_swf": STARVING + "7 8 9\n"}, "a.swf:22: a job has 18 numbers"),
    "a word": ("a.swf --nodes 1", {"a_swf": line(0, "long", 1, 5)}, "a.swf:1: column 4, run time, is 'long'"),
    "a huge job": ("a.swf --nodes 1", {"a_swf": line(0, 5, 2 * 10**9, 5)}, "from -1 to 50,000"),
    "a cut archive": ("a.gz --nodes 1", {"a_gz": gzip.compress(STARVING.encode())[:-9]}, "not a whole gzip file"),
    "no nodes": ("a.swf", {"a_swf": STARVING}, "say how many with --nodes"),
    "no jobs": ("a.swf --nodes 1", {"a_swf": "; nothing\n"}, "there are no jobs"),
    "a wrong size": ("a.swf --nodes 1 --node-size cpu", {"a_swf": STARVING}, "--node-size takes a list"),
    "no run time": ("j.yaml --nodes 1", {"j_yaml": [job("j", task("w"))]}, "job j has no run time"),
    "a wrong job": (
        "j.yaml --nodes 1",
        {"j_yaml": [job("j", task("w"), minAvailable=2)]},
        "j.yaml:6: spec.minAvailable",
    ),
    "a wrong delay": (
        "j.yaml --nodes 1",
        {"j_yaml": [job("j", task("w"), annotations={SUBMIT_AFTER: "soon"})]},
        "j.yaml:5: 'soon'",
    ),
    "a wrong node": ("j.yaml", {"j_yaml": [node("n", cpu="lots"), job("j", task("w"))]}, "Node n: 'lots'"),
    "a wrong queue": ("j.yaml", {"j_yaml": [queue("q", capability={"cpu": "lots"})]}, "spec.capability[cpu]"),
    "wrong metadata": ("j.yaml", {"j_yaml": [job("j", task("w")) | {"metadata": "j"}]}, "j.yaml:3: metadata"),
    "a later snapshot": ("s.json", {"s_json": '{"format": "lahar-snapshot", "version": 2}'}, "of version 2"),
}


@pytest.mark.parametrize(("arguments", "files", "cause"), BAD.values(), ids=BAD)
def test_bad_input_gives_one_line(lahar, arguments, files, cause):
    error = lahar(f"simulate {arguments}", **files)
    assert cause in error
    assert error.count("\n") == 1


def test_a_file_of_jobs_with_dependencies_and_preemption(lahar):
    low = job("low", task("m"), task("w", dependsOn={"name": ["m"]}), runningEstimate="2h")
    high = job("high", task("w", 2), runningEstimate="1h", priorityClassName="high", annotations={SUBMIT_AFTER: "1h"})
    given = [node("n", cpu=2), priority_class("high", 9), low, high]
    figures = lahar("simulate j.yaml --scheduler-conf p.yaml -o json", j_yaml=given, p_yaml=PREEMPTING)
    assert (figures["evicted_pods"], figures["longest_wait_hours"], figures["span_hours"]) == (2, 2, 4)


@pytest.mark.parametrize(("iteration", "created"), [("any", True), ("all", False)])
def test_a_task_waits_for_any_or_all_of_its_dependencies(lahar, iteration, created):
    never = task("never", pod={"nodeSelector": {"no": "such"}})
    later = task("later", dependsOn={"name": ["first", "never"], "iteration": iteration})
    given = [job("j", task("first"), never, later, minAvailable=1)]
    saved = snapshot_of(World(node("n"), conf=RECOMMENDED).run())
    (forecast,) = lahar("plan -f j.yaml --snapshot s.json -o json", s_json=saved, j_yaml=given)
    assert set(forecast["nodes"]) == ({"j-first-0", "j-later-0"} if created else {"j-first-0"})


def snapshot_of(world, conf=None):
    objects = [obj for kind in OBSERVED_KINDS for obj in world.all(kind.name)]
    return snapshots.encode(snapshots.Snapshot(timestamp(world.now), conf, objects))


@pytest.fixture
def busy():
    given = (
        node("a", cpu=2),
        node("b", cpu=2),
        priority_class("high", 9),
        job("old", task("w", cpu=2), runningEstimate="1h"),
    )
    return World(*given, conf=RECOMMENDED).run()


def test_plan_says_where_when_and_at_whose_cost(lahar, busy):
    command, saved = "plan -f j.yaml --snapshot s.json -n ns -o json", snapshot_of(busy)
    first, second = lahar(command, s_json=saved, j_yaml=[job("j", task("w", 2)), job("k", task("w"))])
    assert (first["starts"], first["nodes"], first["evicts"]) == (True, {"j-w-0": "b", "j-w-1": "b"}, [])
    assert (second["starts"], second["cause"]) == (False, "NodeResources")
    assert second["estimatedStart"] == f"{timestamp(busy.now + HOUR):%Y-%m-%dT%H:%M:%SZ}"
    urgent = [job("j", task("w", 3), priorityClassName="high")]
    (forecast,) = lahar(command, s_json=snapshot_of(busy, PREEMPTING), j_yaml=urgent)
    assert forecast["evicts"] == [{"pod": "ns/old-w-0", "node": "a", "action": "preempt"}]
    assert "would start after evicting 1 pod" in lahar(command.removesuffix(" -o json"))


def test_a_snapshot_is_replayed_from_where_it_stood(lahar, busy):
    busy.run(job("next", task("w", 4), runningEstimate="2h")).wait(HOUR / 2)
    figures = lahar("simulate s.json -o json", s_json=snapshot_of(busy))
    assert (figures["jobs"], figures["longest_wait_hours"], figures["span_hours"]) == (2, 1, 2.5)


def test_a_snapshot_keeps_shared_cards_and_who_has_them(lahar):
    def asking(name, model):
        return shared_job(name, 1, sharing(9000), annotations={USE_MODELS: model}, runningEstimate="1h")

    nodes = shared_node("a", 16000, model="NVIDIA-T4"), shared_node("b", 16000, 16000, model="NVIDIA-L4")
    saved = snapshot_of(World(*nodes, asking("old", "T4"), asking("next", "T4"), conf=GPU_CLUSTER).run(), GPU_CLUSTER)
    new = [asking(name, "L4") for name in "xyz"]
    forecasts = lahar("plan -f j.yaml --snapshot s.json -n ns -o json", s_json=saved, j_yaml=new)
    assert [each["nodes"] for each in forecasts] == [{"x-w-0": "b"}, {"y-w-0": "b"}, {}]
    figures = lahar("simulate s.json -o json", s_json=saved)
    assert figures["span_hours"] == pytest.approx(2, abs=0.01)


def test_a_snapshot_holds_no_secret():
    secret = container(env=[{"name": "TOKEN", "value": "hunter2"}], command=["login", "hunter2"])
    notes = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    worker = task("w", pod={"containers": [secret]}, annotations=notes)
    world = World(node("n"), job("j", worker, annotations=notes, plugins={"ssh": ["--ssh-private-key=hunter2"]})).run()
    saved = snapshot_of(world)
    assert b"hunter2" not in saved
    assert len(snapshots.decode(saved.decode(), "s").objects) == 6


def test_a_snapshot_keeps_what_the_scheduler_reads_of_a_jobs_status():
    action = {"action": "RestartJob", "event": "PodFailed", "due": "2030-01-01T00:00:00Z", "cause": "hunter2"}
    status = {
        "state": {"phase": "Pending", "message": "hunter2"},
        "conditions": [{"status": "Running"}, {"status": "Pending"}],
        "failedNodes": ["n"],
        "pendingActions": [action],
    }
    live = msgspec.convert(job("j", task("w")) | {"status": status}, Job)
    saved = snapshots.encode(snapshots.Snapshot(timestamp(0), None, [live]))
    (kept,) = snapshots.decode(saved.decode(), "s").objects
    assert (kept.is_under_way, kept.status.failed_nodes, len(kept.status.pending_actions)) == (True, ("n",), 1)
    assert b"hunter2" not in saved


def test_a_snapshot_holds_no_password_of_the_configuration():
    conf = RECOMMENDED + "      - name: extender\n        arguments: {extender.urlPrefix: 'https://me:hunter2@host'}\n"
    saved = snapshot_of(World(), conf + "metrics:\n  elasticsearch.password: hunter2\n")
    assert b"hunter2" not in saved
    assert "reservation" in snapshots.decode(saved.decode(), "s").configuration


def test_a_job_is_cut_short_at_its_maximum_run_time(lahar):
    limited = queue("default", annotations={MAX_RUN_TIME_CEILING: "2h"})
    given = [limited, job("a", task("w"), runningEstimate="9h"), job("b", task("w"), annotations={MAX_RUN_TIME: "1h"})]
    assert lahar("simulate j.yaml --nodes 1 -o json", j_yaml=given)["span_hours"] == 3


def test_a_snapshot_of_a_scheduler_with_another_name(lahar):
    jobs = (job(name, task("w"), runningEstimate="1h", schedulerName="lahar") for name in "ab")
    world = World(node("n", cpu=1), *jobs, names=frozenset({"lahar"})).run()
    assert lahar("simulate s.json -o json", s_json=snapshot_of(world))["span_hours"] == 2


@pytest.mark.parametrize("cleaned_up", [False, True])
def test_a_gang_with_finished_pods_ends_and_makes_room(lahar, cleaned_up):
    world = World(node("n", cpu=2), job("a", task("w", 2), runningEstimate="1h")).run().finish("a-w-0").run()
    world.run(job("b", task("w", 2), runningEstimate="1h"))
    if cleaned_up:
        world.delete("Pod", "a-w-0").run()
    figures = lahar("simulate s.json -o json", s_json=snapshot_of(world))
    assert (figures["never_started"], figures["span_hours"]) == (0, 2)


def test_a_snapshot_with_terminating_gated_and_partly_placed_gangs(lahar):
    timed = {"lahar.sh/running-estimate": "1h"}
    world = World(node("n", cpu=4), job("a", task("w", 2), runningEstimate="1h")).run().delete("Pod", "a-w-0")
    world.add(pod_group("g", minMember=2, annotations=timed), pod("g0", group="g", nodeName="n"))
    world.add(pod("g1", group="g", schedulingGates=[{"name": keys.QUEUE_GATE}]))
    figures = lahar("simulate s.json -o json", s_json=snapshot_of(world))
    assert (figures["jobs"], figures["never_started"], figures["use"]["cpu"] > 0.99) == (2, 0, True)


def test_plan_sees_jobs_that_are_younger_than_the_snapshot_s_clock(lahar, busy):
    busy.now -= 60
    command = "plan -f j.yaml --snapshot s.json -o json"
    assert not lahar(command, s_json=snapshot_of(busy), j_yaml=[job("j", task("w", 4))])[0]["starts"]


NEW_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
VOLUMES = {"made with the job": {"volumeClaim": NEW_CLAIM}, "bound for its first pod": {"volumeClaimName": "data"}}


@pytest.mark.parametrize("source", VOLUMES.values(), ids=VOLUMES)
def test_plan_does_not_wait_for_a_volume_that_would_come(lahar, busy, source):
    busy.run(storage_class("disks", "disks.example.com"), claim("data", "disks"))
    given = [job("j", task("w"), volumes=[{"mountPath": "/data", **source}])]
    assert lahar("plan -f j.yaml --snapshot s.json -n ns -o json", s_json=snapshot_of(busy), j_yaml=given)[0]["starts"]


REFUSED = {
    "an unknown class": ({"priorityClassName": "hihg"}, "there is no PriorityClass hihg"),
    "past a ceiling": ({"annotations": {MAX_RUN_TIME: "3h"}}, "above the ceiling of queue default"),
    "not Lahar's": ({"schedulerName": "default-scheduler"}, "which Lahar does not place"),
}


@pytest.mark.parametrize(("fields", "cause"), REFUSED.values(), ids=REFUSED)
def test_plan_promises_nothing_for_a_job_that_would_not_reach_the_scheduler(lahar, busy, fields, cause):
    given = [queue("default", annotations={MAX_RUN_TIME_CEILING: "2h"}), job("j", task("w"), **fields)]
    assert cause in lahar("plan -f j.yaml --snapshot s.json", s_json=snapshot_of(busy), j_yaml=given)


@pytest.mark.parametrize("files", ["a.yaml b.yaml", "-f a.yaml b.yaml", "-f a.yaml --filename b.yaml"])
def test_plan_takes_files_as_submit_does(lahar, busy, files):
    given = {f"{name}_yaml": [job(name, task("w"))] for name in "ab"}
    forecasts = lahar(f"plan {files} --snapshot s.json -n ns -o json", s_json=snapshot_of(busy), **given)
    assert [each["job"] for each in forecasts] == ["ns/a", "ns/b"]


def test_plan_asks_for_a_file(lahar):
    assert "name a file" in lahar("plan")


def test_the_time_before_the_first_job_of_a_log_is_not_counted_as_idle(lahar):
    figures = lahar("simulate a.swf --nodes 1 -o json", a_swf=line(99 * HOUR, HOUR, 1, HOUR))
    assert (figures["span_hours"], figures["use"]) == (1, {"cpu": 1})
