"""`lahar` and `vcctl` on a cluster."""

import json
import re
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

import lahar as package
from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_cli.target import Target
from lahar_webhooks.certificates import issue_certificate
from tests.e2e.support.commands import lahar, vcctl
from tests.e2e.support.objects import job, node, queue, simulated, task
from tests.e2e.support.waiting import eventually
from tests.e2e.support.workflows import job_flow, job_template, step


def saved(folder, *objects):
    (folder / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    return folder / "objects.yaml"


@contextmanager
def started(cluster, folder, *arguments):
    """Run `lahar` in the background. Yield the process, and a function that reads what it has printed."""
    output = folder / f"{arguments[0]}.out"
    command = [sys.executable, "-m", "lahar_cli", f"--kubeconfig={cluster.kubeconfig}", *arguments]
    with output.open("w") as file, subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT) as process:
        try:
            yield process, output.read_text
        finally:
            process.kill()


def test_a_job_from_submit_to_delete(cluster, tmp_path):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    file = saved(tmp_path, settings, job("train", task("w", 2), minSuccess=3), job("other", task("w", cpu=9)))
    cluster.create(node("n"))
    assert "job/train created (dry run)" in lahar(cluster, "submit", "--dry-run", file).out
    assert lahar(cluster, "jobs") == (0, "", f"No jobs found in namespace {cluster.namespace}.\n")

    code, out, err = lahar(cluster, "submit", file)
    assert (code, out) == (0, "configmap/settings created\njob/train created\njob/other created\n")
    assert err.startswith("warning: spec.minSuccess: 3 is more")
    assert "warning: a pod of job other asks for 9 CPUs, and no node has more than 4 CPUs" in err
    assert f"or first: lahar delete other -n {cluster.namespace}" in lahar(cluster, "submit", file).err
    assert lahar(cluster, "wait", "job/train", "--for=running") == (0, "job/train is Running\n", "")
    cluster.expect_waiting("other")
    header, other, train = lahar(cluster, "jobs").out.splitlines()
    assert header.split() == ["NAME", "USER", "QUEUE", "PHASE", "RUNNING", "GPUS", "TIME-LEFT", "AGE", "WHY"]
    assert train.split()[2:7] == ["default", "Running", "2/2", "0", "-"]
    assert "9 CPUs" in other
    assert re.fullmatch(
        "lahar: timed out; job other is Pending: .*9 CPUs.*\n", lahar(cluster, "wait", "other", "--timeout=0.2s").err
    )

    assert lahar(cluster, "suspend", "train") == (0, "job/train suspended\n", "")
    assert "job train is Aborted" in lahar(cluster, "wait", "train").err
    assert lahar(cluster, "suspend", "train").out == "job/train unchanged: it is Aborted\n"
    assert "resume it instead" in lahar(cluster, "requeue", "train").err
    assert lahar(cluster, "resume", "train") == (0, "job/train resumed\n", "")
    assert lahar(cluster, "wait", "train", "--for=running").code == 0

    mistyped = f'lahar: job "trian" not found in namespace {cluster.namespace}; did you mean train?\n'
    assert lahar(cluster, "delete", "other", "trian") == lahar(cluster, "explain", "trian") == (1, "", mistyped)
    assert lahar(cluster, "delete", "other", "train").out == "job/other deleted\njob/train deleted\n"
    assert cluster.items("Job") == []


def test_a_refused_object_does_not_stop_the_rest_but_a_malformed_file_does(cluster, tmp_path):
    good = job("good", task("w"))
    file = saved(tmp_path, good, {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "x"}})
    assert "serves no kind Thing" in lahar(cluster, "submit", file).err
    assert "but -n names" in lahar(cluster, "submit", saved(tmp_path, good, job("far", namespace="far"))).err
    assert cluster.items("Job") == []
    code, out, err = lahar(cluster, "submit", saved(tmp_path, job("bad", task("w"), minAvailabel=1), good))
    assert (code, out) == (1, "job/good created\n")
    assert err.startswith(f"lahar: {file}:1: ")
    assert "minAvailabel" in err


def test_a_newcomers_mistakes_get_a_next_step(cluster, tmp_path):
    endless = task("trainer")
    del endless["template"]["spec"]["restartPolicy"]
    tasks = endless, task("once"), task("server", pod={"restartPolicy": "Always"})
    code, _, err = lahar(cluster, "submit", saved(tmp_path, job("j", *tasks)))
    assert (code, "warning: job j sets no restartPolicy for trainer, so" in err) == (0, True)
    assert "for the queue, write queue/default" in lahar(cluster, "explain", "default").err
    assert "other kinds than jobs need kubectl" in lahar(cluster, "delete", "reservation/r").err


def test_watching(cluster, tmp_path):
    cluster.create(node("n"), job("train", task("w")))
    namespace = f"--namespace={cluster.namespace}"
    with (
        started(cluster, tmp_path, "jobs", namespace, "--watch") as (_, jobs),
        started(cluster, tmp_path, "queues", "default", "-w", "-o", "json") as (_, queues),
        started(cluster, tmp_path, "wait", namespace, "train") as (waiter, waited),
    ):

        def used():
            return [json.loads(line)["items"][0]["used"].get("cpu") for line in queues().splitlines()][-1:]

        eventually(lambda: "Running" in jobs(), "the table is printed")
        eventually(used, "the queue is printed", equals=["1"])
        assert waiter.poll() is None
        cluster.finish("train-w-0")
        assert (waiter.wait(20), waited()) == (0, "job/train is Completed\n")
        eventually(used, "the queue empties", equals=["0"])
        eventually(lambda: "Completed" in jobs(), "the change is printed")
        assert "cannot be suspended: it is Completed" in lahar(cluster, "suspend", "train").err
        assert all("delete it and submit it" in lahar(cluster, verb, "train").err for verb in ("resume", "requeue"))
        cluster.delete("Job", "train")
        eventually(lambda: "Deleted" in jobs(), "the deletion is printed")


UNKNOWN = {
    "a job": (["trian"], 'job "trian" not found in namespace {namespace}; did you mean train?'),
    "a job in any namespace": (["trian", "-A"], 'job "trian" not found; did you mean train?'),
    "a queue": (["-q", "defualt"], 'queue "defualt" not found; did you mean default?'),
}


@pytest.mark.parametrize(("arguments", "message"), UNKNOWN.values(), ids=UNKNOWN)
def test_a_watch_ends_at_once_on_an_unknown_name(cluster, tmp_path, arguments, message):
    cluster.create(job("train", task("w")))
    line = f"lahar: {message.format(namespace=cluster.namespace)}\n"
    assert lahar(cluster, "jobs", *arguments) == (1, "", line)
    with started(cluster, tmp_path, "jobs", *arguments, "-n", cluster.namespace, "--watch") as (watcher, printed):
        assert (watcher.wait(20), printed()) == (1, line)


def test_opening_and_closing_queues(cluster):
    cluster.create(queue("team"), queue("child", parent="team"))
    assert lahar(cluster, "queue", "close", "team") == (0, "queue/team is Closed\n", "")
    eventually(lambda: cluster.queue_state("child"), equals="Closed")
    assert [line.split()[:3] for line in lahar(cluster, "queues", "team").out.splitlines()[1:]] == [
        ["team", "Closed", "0"],
        ["└─", "child", "Closed"],
    ]
    assert "queue team above it is closed" in lahar(cluster, "queue", "open", "child").err
    assert "always open" in lahar(cluster, "queue", "close", "root").err
    assert "did you mean team?" in lahar(cluster, "queue", "open", "taem").err
    assert lahar(cluster, "queue", "open", "team").out == "queue/team is Open\n"


class _LogsOfAKubelet(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"last" if "tailLines=1" in self.path else b"I am %s\nlast" % self.path.split("/")[3].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def node_with_logs(cluster):
    """Simulated kubelets serve no logs, so this node's address is a server of the test's."""
    _ = cluster.sandbox  # An existing cluster could not reach it.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issue_certificate(["127.0.0.1"]).load_into(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), _LogsOfAKubelet) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            served = node("n")
            served["status"]["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
            served["status"]["daemonEndpoints"] = {"kubeletEndpoint": {"Port": server.server_port}}
            yield served
        finally:
            server.shutdown()


def test_logs(cluster, tmp_path, node_with_logs):
    cluster.create(job("train", task("a"), task("b", annotations=simulated(run_time="0s"))))
    assert lahar(cluster, "logs", "train").err.startswith("lahar: no pod has a log; job train is Pending")
    lines = ["[train-a-0] I am train-a-0", "[train-a-0] last", "[train-b-0] I am train-b-0", "[train-b-0] last"]
    with started(cluster, tmp_path, "logs", "-f", "train", "-n", cluster.namespace) as (follower, printed):
        cluster.create(node_with_logs)
        eventually(lambda: sorted(printed().splitlines()), "each pod is followed", equals=lines)
        assert follower.poll() is None
        cluster.finish("train-a-0")
        assert follower.wait(20) == 0
    assert lahar(cluster, "logs", "train").out.splitlines() == sorted(printed().splitlines()) == lines
    assert lahar(cluster, "logs", "train", "--task=b", "--tail=1").out == "[train-b-0] last\n"
    assert "it has a, b" in lahar(cluster, "logs", "train", "--task=c").err
    assert list(package.logs("train", namespace=cluster.namespace, kubeconfig=cluster.kubeconfig)) == lines


def test_submit_follows_a_job_and_ends_as_it_does(cluster, tmp_path, node_with_logs):
    cluster.create(node_with_logs)
    arguments = "submit", "-n", cluster.namespace, "--name=train", "--image=i", "--follow", "--", "run"
    with started(cluster, tmp_path, *arguments) as (follower, printed):
        eventually(lambda: "[train-worker-0] last" in printed(), "the log is printed")
        cluster.finish("train-worker-0", exit_code=1)
        assert follower.wait(20) == 1
    assert printed().splitlines()[-1].startswith("lahar: job train is Failed")


def test_what_keeps_a_command_from_the_cluster_takes_one_line(control_plane, tmp_path):
    config = yaml.safe_load(control_plane.kubectl("config", "view", "--minify", "--flatten").stdout)
    config["users"][0]["user"] = {"token": "no-longer-valid"}
    code, out, err = lahar(control_plane, "jobs", kubeconfig=saved(tmp_path, config))
    assert (code, out, err.count("\n"), "expired" in err) == (1, "", 1, True)
    assert "elsewhere" in lahar(control_plane, "jobs", "--context=elsewhere").err

    unserved = Kind("batch.volcano.sh/v0", "Job", "jobs", Object)
    for ask in (lambda each: each.all(unserved), lambda each: each.require(unserved, "train")):
        with pytest.raises(UserError, match="lacks Lahar's CRDs"):
            Target(str(control_plane.kubeconfig)).run(ask)


def test_vcctl_job_and_pod(cluster):
    here = "-n", cluster.namespace
    cluster.create(node("n"))
    assert vcctl(cluster, "job", "list", *here) == (0, "No resources found\n", "")
    assert vcctl(cluster, "job", "run", *here, "-N", "train", "-r", 2, "-m", 2).out == "run job train successfully\n"
    cluster.expect_phase("train", "Running")
    day = cluster.get("Job", "train")["metadata"]["creationTimestamp"][:10]
    row = vcctl(cluster, "job", "list", *here).out.splitlines()[1]
    assert " ".join(row.split()) == f"train {day} Running Batch 2 2 0 2 0 0 0 0"
    assert vcctl(cluster, "job", "list", *here, "--selector", "x").out == "No resources found\n"
    view = vcctl(cluster, "job", "view", *here, "-N", "train").out
    headings = ["Name", "Namespace", "Labels", "Annotations", "API Version", "Kind", "Metadata", "Spec", "Status"]
    assert re.findall(r"^(\w[\w ]*):", view, re.MULTILINE) == [*headings, "Events"]
    pods = vcctl(cluster, "pod", "list", *here, "-q", "default").out.splitlines()
    assert [line.split()[:4] for line in pods[1:]] == [[f"train-default0-{n}", "1/1", "Running", "0"] for n in (0, 1)]
    code, out, _ = vcctl(cluster, "pod", "list", *here, "-j", "train", "-q", "other")
    assert (code, out) == (255, "Failed to list pod: the job train does not match the queue other\n")

    assert vcctl(cluster, "job", "suspend", *here, "-N", "train") == (0, "", "")
    cluster.expect_phase("train", "Aborted")
    assert vcctl(cluster, "job", "resume", *here, "-N", "train") == (0, "", "")
    cluster.expect_phase("train", "Running")
    assert vcctl(cluster, "job", "delete", *here, "-N", "train").out == "delete job train successfully\n"
    assert vcctl(cluster, "job", "delete", *here, "-N", "train").code == 255


def test_vcctl_queue(cluster):
    assert vcctl(cluster, "queue", "create", "-n", "team", "-w", 2, "--state", "Closed") == (0, "", "")
    eventually(lambda: cluster.queue_state("team"), equals="Closed")
    assert vcctl(cluster, "queue", "operate", "-n", "team", "-a", "open") == (0, "", "")
    assert vcctl(cluster, "queue", "operate", "-n", "team", "-a", "update", "-w", 5) == (0, "", "")
    eventually(lambda: cluster.queue_state("team"), equals="Open")
    assert vcctl(cluster, "queue", "get", "-n", "team").out.split()[9:13] == ["team", "5", "Open", "root"]
    assert vcctl(cluster, "queue", "delete", "-n", "team") == (0, "", "")
    assert [line.split()[0] for line in vcctl(cluster, "queue", "list").out.splitlines()] == ["Name", "default", "root"]


def test_vcctl_flows_and_templates(cluster, tmp_path):
    space = cluster.namespace
    templates = [job_template(name) for name in "ab"]
    flow = job_flow("flow", step("a"), step("b", "a"))
    for each in (*templates, flow):
        each["metadata"] |= {"namespace": space, "annotations": {"note": "one\n---\ntwo"}}
    created = vcctl(cluster, "jobtemplate", "create", "-f", saved(tmp_path, *templates))
    assert created == (0, f"Created JobTemplate: {space}/a\nCreated JobTemplate: {space}/b\n", "")
    assert vcctl(cluster, "jobtemplate", "create", "-f", saved(tmp_path, *templates)).code == 255
    assert vcctl(cluster, "jobflow", "create", "-f", saved(tmp_path, flow)).out == f"Created JobFlow: {space}/flow\n"
    assert vcctl(cluster, "jobtemplate", "list", "-n", space).out.split() == [
        "Name",
        "Namespace",
        "a",
        space,
        "b",
        space,
    ]
    assert vcctl(cluster, "jobflow", "get", "-n", space, "-N", "flow").out.split()[2:5] == ["Phase", "Age", "flow"]
    metadata = vcctl(cluster, "jobflow", "describe", "-n", space, "-N", "flow", "-o", "json").json["metadata"]
    assert (metadata["annotations"]["note"], "managedFields" in metadata) == ("one\n---\ntwo", False)
    assert vcctl(cluster, "jobflow", "delete", "-f", saved(tmp_path, flow)).out == f"Deleted JobFlow: {space}/flow\n"
    assert vcctl(cluster, "jobtemplate", "delete", "-n", space, "-N", "a").out == f"Deleted JobTemplate: {space}/a\n"
