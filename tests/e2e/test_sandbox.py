"""`lahar up`, `lahar sandbox` and `lahar down`, as installed from a wheel and run outside the checkout."""

import json
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest

from lahar_sandbox.cluster import api_of
from lahar_sandbox.processes import Processes
from lahar_sandbox.programs import PROGRAMS, find_programs
from tests.e2e.support.manual import CHECKOUT, example, lay_out_clone, run_script
from tests.e2e.support.objects import pod, simulated
from tests.e2e.support.waiting import eventually, steadily


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `lahar` of a new environment, which has the wheel and borrows only the dependencies from this one."""
    folder = tmp_path_factory.mktemp("installed")
    python = folder / "bin" / "python"
    venv.create(folder, symlinks=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=CHECKOUT, check=True)
    [wheel] = folder.glob("*.whl")
    pip = [sys.executable, "-m", "pip", f"--python={python}"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-deps", wheel], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    paths = subprocess.check_output([python, "-c", "import sys; print(sys.path)"], cwd=folder, text=True)
    assert str(CHECKOUT / "cli") not in paths
    return folder / "bin" / "lahar"


class User:
    """Someone with a home folder and a kubeconfig of their own."""

    def __init__(self, home, lahar):
        self.home, self._lahar, self.programs = home, lahar, find_programs()
        self.sandbox = home / ".local/state/lahar/sandbox"
        self.kubeconfig = home / "their-kubeconfig"
        self.kubeconfig.write_text("theirs")
        path = os.pathsep.join(str(Path(program).parent) for program in self.programs.values())
        self.environment = {"HOME": str(home), "PATH": path, "KUBECONFIG": str(self.kubeconfig)}

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([self._lahar, *arguments], cwd=self.home, env=self.environment, **pipes)

    def lahar(self, *arguments, code=0):
        process = self.start(*arguments)
        out, errors = process.communicate(timeout=120)
        assert process.returncode == code, errors
        return out + errors

    def shell(self, script):
        return run_script(script, self.home, self.environment, [self._lahar, *self.programs.values()])

    def kubectl(self, *arguments):
        command = [self.programs["kubectl"], f"--kubeconfig={self.sandbox / 'kubeconfig'}", *arguments]
        return subprocess.check_output(command, env=self.environment, text=True)

    def processes(self):
        """Found by their working folder, not by the sandbox's own records."""
        return {p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(self.sandbox))}


@pytest.fixture
def user(no_cluster, installed, tmp_path):
    user = User(lay_out_clone(tmp_path / "a home"), installed)
    yield user
    Processes(user.sandbox).stop_all()


def check_node_outages(user):
    """Part of the test below, since another sandbox would take longer to start than this takes."""
    api = api_of(user.sandbox)
    impatient = [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 0}]
    spec = {"schedulerName": "none", "annotations": simulated(run_time="forever")}
    api.create(pod("evicted", nodeName="gpu-0", tolerations=impatient, **spec), pod("stays", nodeName="gpu-0", **spec))
    api.create(pod("terminated", nodeName="gpu-1", **spec))
    user.kubectl("wait", "pods", "--all", "--for=condition=Ready")

    def state(name):
        found = api.get("Pod", name)
        conditions = {each["type"]: each for each in found["status"]["conditions"]}
        disruption = conditions.get("DisruptionTarget", {}).get("reason")
        deleting = "deletionTimestamp" in found["metadata"]
        return found["status"]["phase"], conditions["Ready"]["status"], disruption, deleting

    assert 'no node "gpu-9"' in user.lahar("sandbox", "fail-node", "gpu-1", "gpu-9", code=1)
    user.lahar("sandbox", "fail-node", "gpu-0")
    user.lahar("sandbox", "shutdown-node", "gpu-1")
    assert state("terminated") == ("Failed", "False", "TerminationByKubelet", False)
    terminating = "Running", "False", "DeletionByTaintManager", True
    eventually(lambda: state("evicted"), equals=terminating)
    steadily(lambda: state("evicted"), equals=terminating, seconds=0.3)
    assert state("stays") == ("Running", "False", None, False)

    user.lahar("sandbox", "delete-node", "gpu-1")
    assert api.get("Node", "gpu-1") == {}
    user.lahar("sandbox", "start-node", "gpu-0", "gpu-1")
    eventually(lambda: api.get("Pod", "evicted"), equals={})
    assert state("stays") == ("Running", "True", None, False)
    assert api.get("Node", "gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "8"


def test_a_sandbox_from_up_to_down(user):
    (user.home / "scheduler.yaml").write_text("actions: enqueue, allocate, preempt\n")
    up = "up", "--cpu-nodes=1", "--gpu-nodes=2", "--scheduler-conf=scheduler.yaml"
    starting, down, _ = example("start/sandbox.md").partition("lahar down")
    said = user.shell(starting.replace("lahar up", shlex.join(["lahar", *up])))
    assert f"export KUBECONFIG='{user.sandbox}/kubeconfig'" in said
    assert "execute nothing" in said
    assert user.kubectl("get", "nodes", "-o", "name").split() == ["node/cpu-0", "node/gpu-0", "node/gpu-1"]
    assert said.endswith("job/hello is Completed\n")
    there = f"--kubeconfig={user.sandbox}/kubeconfig"
    [line] = user.lahar("logs", "hello", there, code=1).splitlines()
    assert "the sandbox, its pods have no logs" in line
    assert json.loads(user.lahar("snapshot", there))["configuration"] == "actions: enqueue, allocate, preempt\n"
    user.kubectl("delete", "vcjob/hello")
    eventually(lambda: json.loads(user.kubectl("get", "pods", "-o", "json"))["items"], "garbage collected", equals=[])
    check_node_outages(user)

    processes = user.processes()
    listening = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}
    assert [path for path in (user.sandbox, *user.sandbox.iterdir()) if path.stat().st_mode & 0o077] == []

    assert "already up" in user.lahar(*up)
    assert "with other options; run `lahar down` first" in user.lahar("up", code=1)
    assert user.processes() == processes

    assert user.shell(down) == "The sandbox is down.\n"
    assert (user.processes(), user.sandbox.exists()) == (set(), False)
    assert user.lahar("down") == "No sandbox is up.\n"
    assert "no sandbox is up" in user.lahar("sandbox", "delete-node", "gpu-0", code=1)
    assert user.kubeconfig.read_text() == "theirs"


def test_the_guide_to_direct_start(user):
    assert "lahar.sh/direct-start: true" in user.shell(example("operate/direct-start.md"))
    assert user.processes() == set()


def test_the_remains_of_a_killed_start_are_replaced_and_an_interrupted_one_leaves_none(user):
    killed = user.start("up")
    eventually(lambda: len(Processes(user.sandbox).running()) >= 2, "etcd and the API server are started")
    killed.kill()
    killed.communicate()
    remains = user.processes()
    assert remains

    interrupted = user.start("up")
    eventually(lambda: len(now := user.processes()) >= 2 and now.isdisjoint(remains), "new ones replace them")
    interrupted.send_signal(signal.SIGTERM)
    assert "Replacing it" in interrupted.communicate()[1]
    assert (interrupted.returncode, user.processes(), user.sandbox.exists()) == (130, set(), False)


def test_a_program_that_fails_is_named_with_its_last_words(user):
    (broken := user.home / "bin").mkdir()
    for name in PROGRAMS:
        (broken / name).symlink_to(user.programs[name])
    (broken / "etcd").unlink()
    (broken / "etcd").write_text("#!/bin/sh\necho no space left on device\nexit 1\n")
    (broken / "etcd").chmod(0o700)
    user.environment["PATH"] = str(broken)
    assert user.lahar("up", code=1) == "lahar: etcd stopped: no space left on device\n"
    assert (user.processes(), user.sandbox.exists()) == (set(), False)


def test_a_wrong_scheduler_configuration_is_named(user):
    (user.home / "scheduler.yaml").write_text("actions: enqueue, alocate\n")
    [line] = user.lahar("up", "--scheduler-conf=scheduler.yaml", code=1).splitlines()
    assert "alocate" in line
    assert (user.processes(), user.sandbox.exists()) == (set(), False)
