"""The files in examples/ do what their comments say."""

import subprocess
import sys
from pathlib import Path


def test_the_demo_shows_all_that_it_promises(no_cluster, tmp_path, monkeypatch):
    theirs = tmp_path / "lahar" / "sandbox" / "kubeconfig"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    demo = subprocess.run([sys.executable, Path(__file__).parents[2] / "examples/demo.py"], timeout=180)
    assert demo.returncode == 0
    assert theirs.exists(), "the user's own sandbox is left alone"
