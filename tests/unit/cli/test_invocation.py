"""How a command line is read, and how a mistake in it ends."""

import pytest

from lahar_cli.invocation import command_first, respelt
from tests.e2e.support.commands import call

ORDERS = {"-n a --context=b jobs -w": "jobs -w -n a --context=b", "-n a logs -- x": "logs -n a -- x", "-n": "-n"}


@pytest.mark.parametrize(("typed", "meant"), ORDERS.items())
def test_options_may_come_before_the_command(typed, meant):
    assert command_first(typed.split()) == meant.split()


SPELLINGS = {
    "job list -n=team -q=a=b": "job list -n team -q a=b",
    "-nteam jobs -o=json": "-n team jobs -o json",
    "jobs --all-namespaces=true --watch=false --queue=true": "jobs --all-namespaces --queue=true",
    "lint -- -o=json": "lint -- -o=json",
}


@pytest.mark.parametrize(("typed", "meant"), SPELLINGS.items())
def test_flags_may_be_spelt_as_for_go_programs(typed, meant):
    assert list(respelt(typed.split())) == meant.split()


def test_an_alias_may_pass_a_namespace_to_queues(tmp_path):
    code, _, err = call("lahar", "-n=team", "queues", "-A", "-o=json", "--kubeconfig", tmp_path / "absent")
    assert (code, err.startswith("lahar: no kubeconfig at")) == (1, True)


@pytest.mark.parametrize("typed", ["lahar queue", "lahar help logs", "vcctl", "vcctl job", "vcctl help job run"])
def test_a_group_alone_and_the_word_help_give_help(typed):
    program, *arguments = typed.split()
    code, out, _ = call(program, *arguments)
    assert (code, out.startswith(f"Usage: {typed.replace(' help', '')} [OPTIONS]")) == (0, True)


def test_a_group_without_a_command_lists_its_commands():
    code, out, _ = call("lahar", "queue")
    assert (code, [line.split()[0] for line in out.splitlines()[-2:]]) == (0, ["open", "close"])


WRONG_USAGE = {
    "lahar explain team/job/web": "lahar: cannot explain team/job/web",
    "lahar simulate config --chart=c.png": "lahar: --chart takes",
    "lahar simulate config --nodes=1 --node-size=cpu": "lahar: --node-size takes",
    "lahar wait train --timeout=soon": "lahar: Invalid value for --timeout",
    "lahar submit": "lahar: name a file",
}
VCCTL_FAILURES = {
    "vcctl job list --colour": "Failed to list job: No such option",
    "vcctl job run -N a -r many": "Failed to run job: Invalid value",
    "vcctl job view train": "Failed to view job: Got unexpected extra argument",
    "vcctl -n team jobflow get": "Failed to get jobflow: --name is required",
    "vcctl queue drain": "Failed to drain queue: No such command",
    "vcctl jobs list": "Failed to run vcctl: No such command",
    "vcctl job --colour": "Failed to run vcctl: No such option",
    "vcctl pod list -k absent": "Failed to list pod: no kubeconfig at absent",
}
UNREACHABLE = """
current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]
"""


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", "config")
    (tmp_path / "config").write_text(UNREACHABLE)


@pytest.mark.parametrize(("typed", "start"), WRONG_USAGE.items())
def test_wrong_usage_of_lahar_exits_with_2(offline, typed, start):
    code, out, err = call(*typed.split())
    assert (code, out, err[: len(start)], err.count("\n")) == (2, "", start, 1)


@pytest.mark.parametrize(("typed", "start"), VCCTL_FAILURES.items())
def test_every_failure_of_vcctl_ends_the_same_way(offline, typed, start):
    code, out, err = call(*typed.split())
    assert (code, out[: len(start)], out.count("\n"), err) == (255, start, 1, "")


def test_an_error_cannot_steer_the_terminal(offline):
    assert "no kubeconfig at \\x1b[2J" in call("lahar", "jobs", "--kubeconfig=\x1b[2J").err
