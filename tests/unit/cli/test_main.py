import os
import subprocess
import sys

import pytest

from lahar_sandbox.programs import PROGRAMS


def lahar(*arguments, home):
    command = [sys.executable, "-m", "lahar_cli", *arguments]
    return subprocess.run(command, env=os.environ | {"XDG_STATE_HOME": str(home)}, capture_output=True, text=True)


def modules_after(module):
    return subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    ).split()


MISTAKES = {
    "an unknown command": (["upp"], "No such command 'upp'"),
    "an unknown flag": (["up", "--gpu-node=1"], "--gpu-nodes"),
    "a word for a number": (["up", "--cpu-nodes=many"], "--cpu-nodes"),
    "a number past its limit": (["up", "--gpu-nodes=2000000000"], "5000"),
    "an empty rack": (["up", "--rack-size=0"], "--rack-size"),
    "a missing file": (["up", "--scheduler-conf=nowhere.yaml"], "nowhere.yaml"),
}


@pytest.mark.parametrize(("arguments", "named"), MISTAKES.values(), ids=MISTAKES)
def test_wrong_usage_gives_one_line(tmp_path, arguments, named):
    result = lahar(*arguments, home=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout, line.startswith("lahar: ")) == (2, "", True)
    assert named in line
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_be_made_gives_one_line(tmp_path, monkeypatch):
    for name in PROGRAMS:  # Without them on PATH, the first `lahar up` on a machine installs them, and says so.
        (tmp_path / name).touch(mode=0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "file").touch()
    result = lahar("up", home=tmp_path / "file")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert str(tmp_path / "file") in line


@pytest.mark.parametrize(
    "module", ["jobs.listing", "jobs.explaining", "jobs.actions", "queues.actions", "vcctl.actions"]
)
def test_a_command_for_the_cluster_imports_neither_the_operator_framework_nor_the_scheduler(module):
    assert {"cryptography", "jsonschema", "kopf", "numpy"}.isdisjoint(modules_after(f"lahar_cli.{module}"))


def test_the_webhooks_process_imports_neither_kopf_nor_the_scheduler(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "lahar_cli", "run", "--only=webhooks"]
    result = subprocess.run(command, env={"KUBECONFIG": str(tmp_path / "none")}, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "no kubeconfig" in result.stderr
    assert "lahar_webhooks.server" in imported
    assert imported.isdisjoint({"kopf", "lahar_operator", "lahar_scheduler", "numpy", "cel_expr_python"})


def test_starting_imports_nothing_heavy():
    assert {"aiohttp", "cryptography", "kopf", "kubernetes", "numpy", "rattler"}.isdisjoint(
        modules_after("lahar_cli.main")
    )
