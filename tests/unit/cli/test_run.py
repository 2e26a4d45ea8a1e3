"""What `lahar run` says when it cannot start. No case sends a request."""

import os
import re
import subprocess
import sys

import pytest

REMOTE = """
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]
users: [{name: u, user: {token: t}}]
"""

CASES = {
    "without --local": ([], None, 2, "needs --local"),
    "both ways at once": (["--local", "--only=operator"], None, 2, "or else --only"),
    "a flag of the other part": (["--only=operator", "--certificate-secret=s"], None, 2, "needs --only=webhooks"),
    "a URL without TLS": (["--only=webhooks", "--webhook-url=http://127.0.0.1:9"], None, 2, "https://host:port"),
    "a time without a unit": (["--local", "--force-delete-after=5"], None, 2, "is not a duration"),
    "no time at all": (["--local", "--force-delete-after=0"], None, 2, "leave it out"),
    "a port out of range": (["--local", "--http-port=70000"], None, 2, "--http-port"),
    "one port for both": (["--local", "--http-port=9", "--webhook-port=9"], None, 2, "must differ"),
    "no kubeconfig": (["--local"], None, 1, "no kubeconfig at"),
    "a kubeconfig that is not YAML": (["--local"], "a: [", 1, "cannot use the kubeconfig"),
    "a cluster elsewhere": (["--local"], REMOTE, 1, "needs an API server on loopback"),
}


def run(flags, folder):
    environment = {"PATH": os.environ["PATH"], "KUBECONFIG": str(folder / "config")}
    command = [sys.executable, "-m", "lahar_cli", "run", *flags]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("part", "unused"),
    [("webhooks", ["--scheduler-conf", "--max-write-rate"]), ("operator", ["--pod-checks", "--no-root-protection"])],
)
def test_a_warning_names_each_flag_of_the_other_part(part, unused, tmp_path):
    flags = "--scheduler-conf=s.yaml", "--max-write-rate=5", "--pod-checks", "--no-root-protection", "--queue-gate"
    log = run([f"--only={part}", *flags], tmp_path).stderr
    assert re.findall(rf"WARNING (\S+) has no effect with --only={part}", log) == unused


@pytest.mark.parametrize(("flags", "kubeconfig", "code", "phrase"), CASES.values(), ids=CASES)
def test_one_line_names_the_cause(flags, kubeconfig, code, phrase, tmp_path):
    if kubeconfig:
        (tmp_path / "config").write_text(kubeconfig)
    result = run(flags, tmp_path)
    assert result.returncode == code
    assert phrase in result.stderr
    assert result.stderr.count("\n") == 1
