import pytest
import yaml

from tests.e2e.support.commands import call

PRINT = ("submit", "--image=i", "--dry-run", "-o")


def main_of(job):
    return job["spec"]["tasks"][0]["template"]["spec"]["containers"][0]


def test_nothing_after_the_dashes_is_taken_for_an_option():
    command = ["run", "-n=x", "--follow=false", "--help", "--", "--image", ""]
    job = call("lahar", "-n", "team", *PRINT, "json", "--", *command).json
    assert (main_of(job)["command"], job["metadata"]["namespace"]) == (command, "team")


def test_the_yaml_quotes_what_kubernetes_would_not_read_as_text():
    words = ["1e-3", "y", "N", "0o17", "08", "-.5", "1_0e3", "on", "1.5"]
    printed = call("lahar", *PRINT, "yaml", "--", *words).out
    assert main_of(yaml.safe_load(printed))["command"] == words
    assert [word for word in words if f"- '{word}'" not in printed] == []


def test_a_bare_variable_has_the_users_value(monkeypatch):
    monkeypatch.setenv("SEED", "a=7")
    job = call("lahar", *PRINT, "json", "-e", "SEED", "--env=EMPTY=").json
    assert main_of(job)["env"] == [{"name": "SEED", "value": "a=7"}, {"name": "EMPTY", "value": ""}]


MISTAKES = {
    "options for a file": (["job.yaml", "--queue=q"], "do not change a file"),
    "a command without an image": (["--gpus=1", "--", "train"], "name its image with --image"),
    "an option of sbatch": (["--image=i", "--gres=gpu:8"], "--gres is an option of Slurm; here, write --gpus"),
    "a short option of sbatch": (["--image=i", "-N2"], "write --nodes"),
    "any other unknown option": (["--image=i", "--gpu=1"], "--gpus"),
    "a command without dashes": (["--image=i", "python", "my train.py"], "--image i -- python 'my train.py'"),
    "a file beside a command": (["--image=i", "-f", "job.yaml", "--", "train"], "as in: --image i -- train"),
    "output of a real submission": (["--image=i", "-o", "yaml"], "--dry-run"),
    "nothing to follow": (["--image=i", "--dry-run", "--follow"], "nothing to --follow"),
    "an unset variable": (["--image=i", "--env=NOT_SET_ANYWHERE"], "no such variable"),
    "an empty value": (["--image=i", "--time="], "--time is empty"),
    "a label without a value": (["--image=i", "--label=team"], "NAME=VALUE"),
    "an ambiguous time": (["--image=i", "--time=4:00"], "ambiguous"),
}


@pytest.mark.parametrize(("arguments", "words"), MISTAKES.values(), ids=MISTAKES)
def test_wrong_usage(arguments, words, tmp_path):
    code, out, err = call("lahar", "--kubeconfig", tmp_path / "none", "submit", *arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("text", ["#!/bin/sh\n#SBATCH -N 2\nsrun train\n", "if a:\n  b: c: d\n"])
def test_a_script_is_told_from_a_manifest(text, tmp_path):
    (tmp_path / "job.sh").write_text(text)
    code, _, err = call("lahar", "--kubeconfig", tmp_path / "none", "submit", tmp_path / "job.sh")
    assert (code, "lahar submit --image IMAGE -- COMMAND" in err) == (1, True)


def test_a_command_in_one_pair_of_quotes_gets_a_warning():
    assert "no shell splits 'python train.py'" in call("lahar", *PRINT, "json", "--", "python train.py").err
    assert call("lahar", *PRINT, "json", "--", "sh", "-c", "python train.py").err == ""


def test_a_job_that_admission_would_refuse_is_not_printed():
    code, out, err = call("lahar", *PRINT, "yaml", "--name=My_Job")
    assert (code, out, "metadata.name" in err) == (1, "", True)
