import msgspec
import pytest

from lahar_api.hold_ups import with_hold_up
from lahar_api.job import Job
from lahar_api.meta import timestamp
from lahar_api.people import HELD_BY
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.queue import Queue
from lahar_api.run_times import DEFAULT_MAX_RUN_TIME
from lahar_cli.jobs.wording import explanation_rows, list_row
from lahar_cli.printing import age, print_table
from lahar_cli.queues.drawing import bar, tree_rows
from lahar_cli.queues.explaining import queue_rows
from lahar_cli.queues.listing import Listing
from lahar_cli.vcctl.tables import job_table, queue_table
from lahar_client.views.explanations import explain_group, explain_job
from lahar_client.views.queue_explanations import explain_queue
from lahar_client.views.queue_tree import queue_tree


def make(model, name="train", **fields):
    return msgspec.convert({"metadata": {"name": name, "creationTimestamp": timestamp(0)}, **fields}, model)


def job_in(phase, reason=""):
    return make(Job, spec={"tasks": [{"replicas": 2}]}, status={"state": {"phase": phase, "reason": reason}})


def pod_whose_container_is(state, phase="Pending", name="p"):
    status = {"phase": phase, "containerStatuses": [{"name": "main", "state": state}]}
    return make(Pod, name, spec={"nodeName": "n"}, status=status)


FULL = make(PodGroup, status={"waiting": {"cause": "QueueLimit", "message": "full", "estimatedStart": timestamp(600)}})
NO_IMAGE = pod_whose_container_is({"waiting": {"reason": "ImagePullBackOff"}})

FINDINGS = {
    "Lahar is not running": (job_in(""), None, [], "NotPickedUp", True),
    "it has a group, and no status yet": (job_in(""), make(PodGroup), [], "Starting", True),
    "its first status is put off": (job_in(""), make(PodGroup), [NO_IMAGE], "PodCannotStart", True),
    "the group is fresher than the job's copy": (job_in("Pending", "Taint"), FULL, [], "QueueLimit", True),
    "the job's copy serves without the group": (job_in("Pending", "Taint"), None, [], "Taint", True),
    "pods that cannot be made go first": (job_in("Pending", "QuotaExceeded"), FULL, [], "QuotaExceeded", True),
    "spare pods wait": (job_in("Running"), FULL, [], "QueueLimit", True),
    "a later task waits": (job_in("Running", "WaitingForTask"), None, [], "WaitingForTask", True),
    "placed, but without its image": (job_in("Pending"), None, [NO_IMAGE], "PodCannotStart", True),
    "another scheduler's": (job_in("Pending"), None, [make(Pod)], "Unscheduled", True),
    "running": (job_in("Running"), None, [], "", False),
    "a group that lingers after the end": (job_in("Failed", "RetriesExhausted"), FULL, [], "RetriesExhausted", False),
}


@pytest.mark.parametrize(("job", "group", "pods", "cause", "waiting"), FINDINGS.values(), ids=FINDINGS)
def test_whose_finding_is_shown(job, group, pods, cause, waiting):
    found = explain_job(job, group, pods)
    assert (found.cause, found.waiting) == (cause, waiting)


@pytest.mark.parametrize(("copy", "shown"), [("full; and more", "full; and more"), ("fuller; and more", "full")])
def test_what_the_job_adds_to_its_gangs_finding_is_shown_while_that_holds(copy, shown):
    job = make(Job, status={"state": {"phase": "Running", "reason": "QueueLimit", "message": copy}})
    found = explain_job(job, FULL)
    assert (found.message, found.estimated_start) == (shown, FULL.status.waiting.estimated_start)


def test_an_estimate_is_marked_as_one():
    found = explain_job(job_in("Pending"), FULL)
    assert ("  Start", "in about 5m (an estimate, from run times)") in explanation_rows(found, now=300)
    assert list_row(found, now=300)[-1] == "full (estimated start: in about 5m)"


def test_the_earliest_failure_goes_first():
    ends = {"a": (143, 9), "b": (137, 5), "c": (0, 1)}
    pods = [
        pod_whose_container_is(
            {"terminated": {"exitCode": code, "finishedAt": timestamp(at)}}, "Failed" if code else "Succeeded", name
        )
        for name, (code, at) in ends.items()
    ]
    troubles = explain_job(job_in("Failed"), None, pods).troubles
    assert [(each.pod, each.exit_code) for each in troubles] == [("b", 137), ("a", 143)]


@pytest.mark.parametrize("phase", ["Running", "Restarting", "Aborting"])
def test_an_unreachable_node_is_named_with_its_remedy(phase):
    message = with_hold_up("Pod p was evicted", [NO_IMAGE])
    found = explain_job(make(Job, status={"state": {"phase": phase, "message": message}}), FULL)
    assert (found.cause, found.message.endswith("terminating on n")) == ("NodeUnreachable", True)
    assert "kubectl taint node n " in found.remedy


def test_a_pod_that_its_node_shut_down_is_a_trouble_even_if_it_exited_with_0():
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    pod = make(Pod, status={"phase": "Succeeded", "conditions": [condition]})
    assert [each.reason for each in explain_job(job_in("Running"), None, [pod]).troubles] == ["TerminationByKubelet"]


def test_the_latest_eviction_is_told_without_any_pod():
    record = {"lastTime": timestamp(60), "message": "Pod p was evicted for job ns/other"}
    evicted = make(Job, status={"state": {"phase": "Running"}, "evictions": record})
    group = make(
        PodGroup,
        status={"conditions": [{"type": "Evicted", "lastTransitionTime": timestamp(360), "message": "released"}]},
    )
    row = ("  Evicted", "9m ago, at 1970-01-01T00:01:00Z: Pod p was evicted for job ns/other")
    assert row in explanation_rows(explain_job(evicted, None), now=600)
    assert explain_job(evicted, group).eviction.message == explain_group(group).eviction.message == "released"


def test_an_eviction_that_is_also_the_reason_is_told_once():
    record = {"lastTime": timestamp(60), "message": "Pod p was evicted"}
    state = {"phase": "Restarting", "message": "Pod p was evicted; this costs no retry"}
    rows = explanation_rows(explain_job(make(Job, status={"state": state, "evictions": record}), None), now=600)
    assert rows[-2:] == [("  Why", state["message"]), ("  Evicted", "9m ago, at 1970-01-01T00:01:00Z")]


def test_a_queue_says_what_it_lacks_and_what_is_in_the_way():
    due = {"guarantee": {"resource": {"cpu": 2}}, "deserved": {"cpu": 8}}
    lab = queue("lab", status={"allocated": {"cpu": 4}, "warnings": ["spec.weight has no effect"]}, **due)
    queues = {"lab": lab, "leaf": queue("leaf", "lab", {"pending": 1})}
    here = make(PodGroup, spec={"queue": "leaf"}, status={"waiting": {"cause": "NodeResources", "message": "taken"}})
    assert queue_rows(explain_queue("lab", queues, [here, FULL])) == [
        ("  Below", "what it deserves: it holds 4 of 8 cpu"),
        ("  Waiting", "1 gang"),
        ("  Why", "NodeResources: taken"),
        ("  Warning", "spec.weight has no effect"),
    ]
    job = make(Job, spec={"queue": "leaf"}, status={"state": {"phase": "Pending"}})
    assert explain_job(job, here, queues=queues).warnings == ("queue lab: spec.weight has no effect",)


def test_the_promised_fields():
    job = "kind namespace name queue phase created since pods retries waiting cause message remedy estimatedStart"
    more = "troubles uid user gpus secondsAllowed owner"
    assert set(msgspec.to_builtins(explain_job(job_in(""), None))) >= {*job.split(), *more.split()}
    queue = "name parent depth state weight used deserved guarantee limit waiting running"
    assert set(queue_tree([make(Queue)])[0].to_json()) >= {*queue.split()}


def queue(name, parent="", status=None, **spec):
    return make(Queue, name, spec={"parent": parent, **spec}, status={"state": "Open", **(status or {})})


def test_the_tree(capsys):
    busy = {"allocated": {"cpu": "6500m"}, "deserved": {"cpu": 4}, "running": 2, "pending": 1}
    queues = [
        queue("b", "lab", busy, capability={"cpu": 8}),
        queue("a", "lab", deserved={"cpu": 2}),
        queue("lab", status={"allocated": {"cpu": "6500m"}}, capability={"cpu": 12}),
        queue("other", capability={"memory": "1536Mi"}),
        queue("root"),
    ]
    print_table(tree_rows(queue_tree(queues)))
    assert capsys.readouterr().out.splitlines() == [
        "QUEUE      STATE   RUNNING   WAITING   RESOURCE   USED   DESERVED   LIMIT",
        "root       Open    2         1         cpu        0      -          -",
        "├─ lab     Open    2         1         cpu        6.5    -          12      █████████████···········|",
        "│  ├─ a    Open    0         0         cpu        0      2          12      ░░░░····················|",
        "│  └─ b    Open    2         1         cpu        6.5    4          8       ████████▓▓▓▓▓···|",
        "└─ other   Open    0         0         cpu        0      -          -",
        "                                       memory     0      -          1.5Gi   ························|",
    ]


def test_no_queue_is_lost_to_a_broken_tree():
    queues = [queue("x", "y"), queue("y", "x"), queue("lost", "gone", capability={"cpu": "much"}), queue("root")]
    assert [(each.name, each.depth) for each in queue_tree(queues)] == [("root", 0), ("lost", 0), ("x", 0), ("y", 1)]


def test_bars_at_their_edges():
    assert (bar(0, None, 0, 0), bar(1, None, None, 1000), bar(4, None, 2, 24)) == ("|", "█", "██|██")


def test_vcctl_keeps_its_columns_and_widens_only_to_keep_them_apart():
    assert job_table([job_in("Running")], all_namespaces=False).splitlines() == [
        "Name    Creation       Phase       JobType     Replicas    Min   Pending   Running   Succeeded   Failed    "
        "Unknown     RetryCount",
        "train   1970-01-01     Running     Batch       2           0     0         0         0           0         "
        "0           0         ",
    ]
    assert queue_table([queue("a", "root")]).index("Inqueue") == 25 + 3 * 8
    assert queue_table([queue("a", "research")]).split()[12:14] == ["research", "0"]


def test_ages():
    assert " ".join(map(age, (-3, 59, 200, 900, 3600, 9000, 10**6))) == "0s 59s 3m20s 15m 1h 2h30m 11d"


def test_a_resource_that_no_queue_has_is_not_taken_for_unused(capsys):
    views = queue_tree([queue("root", status={"allocated": {"nvidia.com/gpu": 8}})])
    Listing("", ("gpu", "nvidia.com/gpu"), None)._draw(views)
    assert capsys.readouterr().err == "warning: none of these queues has any gpu; try nvidia.com/gpu\n"


def limited_job(phase, **metadata):
    template = {"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 4}}}]}}
    status = {"state": {"phase": phase, "lastTransitionTime": timestamp(1000)}, "secondsRun": 600}
    metadata = {"name": "train", "namespace": "team", **metadata}
    return make(Job, metadata=metadata, spec={"tasks": [{"replicas": 2, "template": template}]}, status=status)


@pytest.mark.parametrize(("phase", "left"), [("Running", "45m"), ("Pending", "50m"), ("Completed", "-")])
def test_only_running_uses_up_a_jobs_time(phase, left):
    job = limited_job(phase, annotations={"lahar.sh/max-run-time": "1h", "lahar.sh/submitted-by": "user-a"})
    row = list_row(explain_job(job, None), now=1300)
    assert (row[1], *row[5:7]) == ("user-a", "8", left)


def test_the_queue_limits_the_time_and_the_namespace_stands_in_for_the_person():
    queues = {"default": make(Queue, metadata={"name": "default", "annotations": {DEFAULT_MAX_RUN_TIME: "20m"}})}
    found = explain_job(limited_job("Pending"), None, queues=queues)
    assert (found.user, found.seconds_allowed) == ("team", 600)


@pytest.mark.parametrize(
    ("version", "kind", "title"),
    [("kubeflow.org/v1", "PyTorchJob", "pytorchjob/x"), ("batch/v1", "Job", "job.batch/x"), ("", "", "podgroup/g")],
)
def test_another_gang_is_listed_under_its_owner(version, kind, title):
    owners = [{"apiVersion": version, "kind": kind, "name": "x", "uid": "u"}] if kind else []
    needs = {"minResources": {"nvidia.com/gpu": 16, "requests.nvidia.com/gpu": 16}}
    row = list_row(explain_group(make(PodGroup, metadata={"name": "g", "ownerReferences": owners}, spec=needs)), now=0)
    assert (row[0], row[5]) == (title, "16")


@pytest.mark.parametrize(
    ("phase", "shown"), {"Pending": True, "Running": True, "Aborted": True, "Failed": False}.items()
)
def test_a_hold_shows_until_the_job_has_finished(phase, shown):
    metadata = {"name": "train", "annotations": {HELD_BY: "user-a"}}
    job = make(Job, metadata=metadata, spec={"tasks": [{"replicas": 2}]}, status={"state": {"phase": phase}})
    assert ("held by user-a" in list_row(explain_job(job, None), now=0)[-1]) is shown


def test_a_remedy_that_is_a_command_has_its_namespace():
    assert explain_job(limited_job("Aborted"), None).remedy.endswith(": lahar resume train -n team")
    pod = msgspec.structs.replace(NO_IMAGE, metadata=limited_job("").metadata)
    assert explain_job(limited_job("Pending"), None, [pod]).remedy.endswith(": kubectl describe pod train -n team")
