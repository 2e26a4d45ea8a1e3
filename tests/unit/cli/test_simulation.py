"""`lahar simulate`, `lahar plan` and the snapshot format, on files."""

import gzip
import json
from xml.etree import ElementTree

import pytest
import yaml

from lahar_api.meta import timestamp
from lahar_cli.main import main
from lahar_cli.simulation import snapshots
from lahar_cli.simulation.inputs import SUBMIT_AFTER
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED
from lahar_scheduler.scheduler import OBSERVED_KINDS
from tests.e2e.support.objects import container, job, node, priority_class, scheduler_conf, task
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
    assert second["estimated_start"] == f"{timestamp(busy.now + HOUR):%Y-%m-%dT%H:%M:%SZ}"
    urgent = [job("j", task("w", 3), priorityClassName="high")]
    (forecast,) = lahar(command, s_json=snapshot_of(busy, PREEMPTING), j_yaml=urgent)
    assert forecast["evicts"] == [{"pod": "ns/old-w-0", "node": "a", "action": "preempt"}]
    assert "would start after evicting 1 pod" in lahar(command.removesuffix(" -o json"))


def test_a_snapshot_is_replayed_from_where_it_stood(lahar, busy):
    busy.run(job("next", task("w", 4), runningEstimate="2h")).wait(HOUR / 2)
    figures = lahar("simulate s.json -o json", s_json=snapshot_of(busy))
    assert (figures["jobs"], figures["longest_wait_hours"], figures["span_hours"]) == (2, 1, 2.5)


def test_a_snapshot_holds_no_secret():
    secret = container(env=[{"name": "TOKEN", "value": "hunter2"}], command=["login", "hunter2"])
    notes = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    worker = task("w", pod={"containers": [secret]}, annotations=notes)
    world = World(node("n"), job("j", worker, annotations=notes, plugins={"ssh": ["--ssh-private-key=hunter2"]})).run()
    saved = snapshot_of(world)
    assert b"hunter2" not in saved
    assert len(snapshots.decode(saved.decode(), "s").objects) == 6
