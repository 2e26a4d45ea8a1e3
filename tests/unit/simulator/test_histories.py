"""What `lahar simulate` reads in Lahar's log, in Slurm's accounting, and in files that are neither."""

import gzip
import json

import pytest
import yaml

from lahar_api.errors import UserError
from lahar_api.people import person_of
from lahar_api.requests import pod_requests
from lahar_api.run_times import RUNNING_ESTIMATE, annotated_seconds
from lahar_scheduler.configuration import RECOMMENDED, parse_configuration
from lahar_simulator.inputs import read_scenario
from lahar_simulator.replay import Replay
from tests.e2e.support.objects import GPU, job, node, queue, task

GIB = 2**30
NODE = {"cpu": "64", "memory": "512Gi", GPU: "8"}


@pytest.fixture
def read(tmp_path):
    def scenario(*contents, size=NODE):
        files = [tmp_path / f"file{number}" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            content = yaml.safe_dump_all(content) if isinstance(content, list) else content
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_scenario(files, 2, size, scenario.notes.append)

    scenario.notes = []
    return scenario


def facts(scenario):
    """Of each job: person, queue, when it is submitted, its run time and estimate, and its pods' requests."""
    return [
        (
            person_of(each.group),
            each.group.spec.queue,
            each.submitted,
            each.run_time,
            annotated_seconds(each.group, RUNNING_ESTIMATE),
            [pod_requests(pod) for pod in each.pods],
        )
        for each in scenario.work
    ]


def starts(scenario):
    replay = Replay(scenario, parse_configuration(RECOMMENDED))
    replay.run()
    return [run.started for run in replay.runs]


HEADER = "JobID|JobName|User|Partition|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES\n"
DAY = "2026-03-02T"
SACCT = f"""{HEADER}\
8_1|b|user-b|CPU_long|{DAY}10:30:00|{DAY}12:00:00|{DAY}12:05:30|05:30|UNLIMITED|CANCELLED by 7|cpu=3,mem=1.50G,node=2
7|a|user-a|gpu|{DAY}10:00:00|{DAY}10:00:05|2026-03-03T12:00:05|1-02:00:00|2-00:00:00|COMPLETED|\
billing=128,cpu=128,gres/gpu:a100=16,gres/gpu=16,mem=500G,node=2
7.batch|batch|||{DAY}10:00:05|{DAY}10:00:05|2026-03-03T12:00:05|1-02:00:00||COMPLETED|cpu=64,mem=250G,node=1
9_[2-5]|c|user-a|gpu,cpu|{DAY}11:00:00|Unknown|Unknown|00:00:00|Partition_Limit|PENDING|
10|d|user-a|gpu|{DAY}11:00:00|{DAY}11:00:00|Unknown|00:10:00|01:00:00|RUNNING|cpu=1,node=1
11+0|e|user-a|gpu|{DAY}11:00:00|None|{DAY}11:01:00|00:00:00|01:00:00|CANCELLED by 7|
"""
IN_SACCT = [
    ("user-a", "gpu", 0, 93600, 172800, [{"cpu": 64000, "memory": 250 * GIB, GPU: 8}] * 2),
    ("user-b", "cpu-long", 1800, 330, None, [{"cpu": cpu, "memory": GIB * 3 // 4} for cpu in (2000, 1000)]),
]
EXPORTS = {
    "as printed": [SACCT],
    "with --parsable": [SACCT.replace("\n", "|\n")],
    "with the delimiter in a name": [SACCT.replace("|a|", "|a|b|")],
    "with a name in Latin-1": [SACCT.replace("|a|", "|\xe9|").encode("latin-1")],
    "with GPUs only by model": [SACCT.replace("gres/gpu=16,", "")],
    "from a terminal": [f"$ sacct -P -a\n{SACCT}sacct: warning: something\n"],
    "joined, overlapping": [SACCT + SACCT],
    "in two files": [SACCT, gzip.compress(SACCT.encode())],
    "from PowerShell": [SACCT.replace("\n", "\r\n").encode("utf-16")],
    "from a spreadsheet": [SACCT.replace("|", ";")],
}


@pytest.mark.parametrize("files", EXPORTS.values(), ids=EXPORTS)
def test_sacct(read, files):
    scenario = read(*files)
    assert (facts(scenario), scenario.left_out, read.notes) == (IN_SACCT, 3, [])


def test_sacct_with_other_columns(read):
    scenario = read("JobIDRaw|Account|UID|Submit|ElapsedRaw|TimelimitRaw|NNodes|NCPUS\n5|lab|1001|1772445600|90|2|2|8")
    assert facts(scenario) == [("1001", "lab", 0, 90, 120, [{"cpu": 4000}] * 2)]


def test_a_history_runs_in_queues_of_its_own_or_in_those_that_are_given(read):
    assert starts(read(SACCT)) == [0, 93600]
    assert starts(read(SACCT, [queue("gpu", capability={GPU: "8"})])) == [None, 1800]


def test_what_is_not_replayed_is_said(read):
    scenario = read(SACCT.replace("billing=128", "license/solver=2"), size={"cpu": "64", GPU: "8"})
    assert starts(scenario) == [0, 93600]
    assert "not license/solver" in read.notes[0]
    assert "memory is left out" in read.notes[1]


def finished(name, **fields):
    line = {"time": f"{DAY}12:00:00.000Z", "level": "info", "message": "", "record": "finished-job", "kind": "Job"}
    line |= {"namespace": "ns", "name": name, "uid": name, "queue": "team", "user": "user-a", "minAvailable": 2}
    line |= {"submitted": f"{DAY}10:00:00Z", "runSeconds": 60, "pods": [{"count": 2, "requests": {GPU: "8"}}]}
    return json.dumps(line | fields)


LOG = [
    f"{DAY}09:00:00.000Z INFO    Listed 7 objects of 20 kinds",
    finished("late", submitted=f"{DAY}10:00:10Z", user="user-b", estimateSeconds=90, aLaterField=1),
    f"{DAY}09:00:00.000Z INFO    Job ns/x: Failed: {finished('quoted')}",
    json.dumps({"time": f"{DAY}09:00:00.000Z", "level": "info", "message": finished("quoted"), "kind": "Job"}),
    "Traceback (most recent call last):",
    json.dumps(json.loads(finished("early")), sort_keys=True),
    finished("never ran", runSeconds=0),
]
PREFIXES = ["", f"{DAY}12:00:00.123456789Z ", "[pod/lahar-operator-5f1c/operator] ", f"{DAY}12:00:00.1Z stderr F "]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_the_log_as_kubectl_gives_it(read, prefix):
    log = "".join(f"{prefix}{line}\n" for line in LOG)
    scenario, pods = read(log, log), [{GPU: 8}] * 2
    assert facts(scenario) == [("user-a", "team", 0, 60, None, pods), ("user-b", "team", 10, 60, 90, pods)]
    assert (scenario.left_out, starts(scenario)) == (1, [0, 60])


def test_a_replayed_job_keeps_its_priority(read):
    assert starts(read(finished("a") + "\n" + finished("b", priorityClassName="high", priority=9))) == [60, 0]


SWF = "1 0 0 60 1 -1 -1 1 90 -1 1 7 1 -1 2 -1 -1 -1\n"
COMMENTS = [
    b"; Acknowledge: J\xf6rg",
    "; a\x0cb\x85c\u2028d\x1ce\rf".encode(),
    b'; \x00 kind: Job {"format": "lahar-snapshot"} JobID|Submit',
    b"; " + finished("a").encode(),
    b"# exported by hand",
]


@pytest.mark.parametrize("comment", COMMENTS)
def test_a_workload_log_keeps_its_people_whatever_its_comments_hold(read, comment):
    assert facts(read(comment + b"\n" + SWF.encode())) == [("user-7", "default", 0, 60, 90, [{"cpu": 1000}])]


def test_a_workload_log_s_queue_counts_if_it_is_given(read):
    assert facts(read(SWF, [queue("queue-2")]))[0][1] == "queue-2"


FORMATS = "Standard Workload Format.*sacct --parsable2.*Lahar's log.*snapshot.*manifests"
A_JOB = job("j", task("w"), runningEstimate="1h")
BAD = {
    "prose": ("Dear all,\nhere is the log.\n", FORMATS),
    "another table": ("id,submit,run\n1,2,3\n", FORMATS),
    "sacct without its header": (SACCT.removeprefix(HEADER), FORMATS),
    "other JSON": ('{"jobs": []}', FORMATS),
    "a picture": (b"\x89PNG\r\n\x1a\n\x00\xff", FORMATS),
    "sacct's table": ("JobID     State\n-------- ------\n7     COMPLETED\n", "export it with: sacct"),
    "sacct's default columns": ("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n", ":1: .* column Submit"),
    "only steps": ("JobID|Submit|Elapsed|NCPUS\n7.0|1772445600|05:00|1\n", "as in '7.0', which marks a step"),
    "a short row": (SACCT + "12|f\n", ":8: the header has 11 columns, and this line has 2"),
    "another time format": (SACCT.replace(f"{DAY}10:30:00", "2 Mar 10:30"), ":2: Submit is '2 Mar 10:30'"),
    "a wrong amount": (SACCT.replace("cpu=3", "cpu=-3"), ":2: the TRES cpu is '-3'"),
    "too many nodes": (SACCT.replace("1.50G,node=2", "1G,node=1G"), "at most 50,000 nodes"),
    "a log without finished jobs": (LOG[0], "no jobs that have run and finished"),
    "a cut line": (f"{LOG[0]}\n{LOG[1][:-20]}", ":2: the line of a finished job cannot be read"),
    "an indented line": (json.dumps(json.loads(finished("a")), indent=2), "must be on one line"),
    "too many pods": (finished("a", pods=[{"count": 10**9, "requests": {}}]), "at most 50,000 pods"),
    "a wrong request": (finished("a", pods=[{"count": 1, "requests": {"cpu": "lots"}}]), ":1: .*'lots'"),
    "a misspelt kind": ([A_JOB | {"kind": "Jbo"}], ":2: .* has no kind Jbo"),
    "a kind in lower case": ([A_JOB | {"kind": "job"}], "has no kind job; did you mean Job"),
    "a misspelt kind of Kubernetes": ([A_JOB, node("n") | {"kind": "Ndoe"}], "no kind Ndoe; did you mean Node"),
    "a misspelt key": (yaml.safe_dump(A_JOB).replace("kind:", "knid:"), "kind: .*missing"),
}


@pytest.mark.parametrize(("content", "cause"), BAD.values(), ids=BAD)
def test_bad_input_names_its_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)
