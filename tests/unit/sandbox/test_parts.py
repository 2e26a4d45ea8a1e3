import os
import subprocess
import sys

import pytest

from lahar_sandbox.nodes import data_centre
from lahar_sandbox.processes import Processes
from lahar_sandbox.programs import KUBERNETES, PROGRAMS, find_programs

SLEEP = [sys.executable, "-c", "import time; time.sleep(60)"]


def test_nodes_stand_in_racks_under_spines():
    objects = list(data_centre(cpu_nodes=1, gpu_nodes=3, rack_size=2))
    members = {
        o["metadata"]["name"]: [member["selector"]["exactMatch"]["name"] for member in o["spec"]["members"]]
        for o in objects
        if o["kind"] == "HyperNode"
    }
    assert members == {
        "rack-0": ["gpu-0", "gpu-1"],
        "rack-1": ["gpu-2"],
        "rack-2": ["cpu-0"],
        "spine-0": ["rack-0", "rack-1"],
        "spine-1": ["rack-2"],
        "core": ["spine-0", "spine-1"],
    }
    for node in (o["metadata"] for o in objects if o["kind"] == "Node"):
        assert node["name"] in members[node["labels"]["lahar.sh/rack"]]
        assert node["labels"]["lahar.sh/rack"] in members[node["labels"]["lahar.sh/spine"]]


def test_no_nodes_need_no_network():
    assert list(data_centre(0, 0, 4)) == []


def test_a_later_command_finds_and_stops_a_process(tmp_path):
    starter, later = Processes(tmp_path), Processes(tmp_path)
    starter.start("sleeper", SLEEP)
    assert later.running() == ["sleeper"]
    later.stop_all()
    assert later.running() == []
    assert starter.stop("sleeper") == -9


def test_a_pid_that_now_belongs_to_another_program_is_left_alone(tmp_path):
    with subprocess.Popen(SLEEP, start_new_session=True) as other:
        (tmp_path / "etcd.pid").write_text(str(other.pid))
        processes = Processes(tmp_path)
        processes.stop("etcd")
        other.terminate()
    assert other.returncode == -15


def programs_in(folder, names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).touch(mode=0o700)
    return folder


@pytest.mark.parametrize(("on_path", "source"), [(PROGRAMS, "path"), (["kubectl"], "cache")])
def test_programs_all_come_from_one_place(tmp_path, monkeypatch, on_path, source):
    prefix = tmp_path / "lahar" / f"kubernetes-{KUBERNETES}"
    folders = {"path": programs_in(tmp_path / "bin", on_path), "cache": programs_in(prefix / "bin", PROGRAMS)}
    (prefix / ".installed").touch()
    monkeypatch.setenv("PATH", os.fspath(folders["path"]))
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path))
    assert find_programs() == {name: str(folders[source] / name) for name in PROGRAMS}
