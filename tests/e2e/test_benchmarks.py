"""The benchmarks still run, at a tiny size. Only their counts are checked."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import growth
from benchmarks.workloads import Size


def medians(folder, *arguments):
    command = [sys.executable, "-m", "benchmarks", "--repeats=1", f"--output={folder}", *arguments]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    [row] = json.loads((folder / "results.json").read_text())["rows"].values()
    return {subject: {name: own[name]["median"] for name in own} for subject, own in row["figures"].items()}


def test_a_pod_is_created_once_and_bound_once(no_cluster, tmp_path):
    systems = medians(tmp_path, "--rows=jobs", "--scale=0.01", "--only", "lahar", "floor")
    writes = {name: (own["writes: POST pods"], own.get("writes: POST pods/binding")) for name, own in systems.items()}
    assert writes == {"lahar": (100, 100), "floor": (100, 100)}


def test_the_core_places_every_pod_of_every_case(tmp_path):
    assert set(medians(tmp_path, "--rows=core", "--scale=0.01")) == {"small", "plain", "spread", "topology", "preempt"}


def test_the_core_gives_every_claim_its_devices(tmp_path):
    assert set(medians(tmp_path, "--rows=devices", "--scale=0.02", "--only", "plain", "single")) == {"plain", "single"}


@pytest.mark.parametrize("case", [*growth.GROWING, *growth.HOLDING, "pod-ends"])
@pytest.mark.parametrize("suffix", ["", "+profile"])
def test_the_cases_of_growth_place_what_they_say(case, suffix, monkeypatch):
    monkeypatch.setattr(growth, "collect_garbage_rarely", lambda: None)
    measure = growth.GROWING.get(case) or growth.HOLDING.get(case) or growth.pod_ends
    assert measure(case + suffix, Size(20, 40, 1 if case == "pod-ends" else 20))
