"""The manual's pages that need a cluster, run from their own text. tests/unit/test_manual.py has the others."""

import pytest

from lahar_sandbox.nodes import data_centre
from tests.e2e.support.commands import lahar
from tests.e2e.support.manual import CHECKOUT, ON_A_CLUSTER, steps
from tests.e2e.support.waiting import eventually


@pytest.mark.lahar(conf="profile: gpu-cluster")
def test_the_sessions_go_as_the_pages_show(cluster, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    monkeypatch.setenv("COLUMNS", "200")
    cluster.create(*data_centre(cpu_nodes=0, gpu_nodes=8, rack_size=4))
    for step in (step for page in ON_A_CLUSTER for step in steps(page)):
        arguments = step.words[1:]

        def mismatch(step=step, arguments=arguments):
            return step.mismatch(lahar(cluster, *arguments))

        if arguments[0] in ("explain", "usage"):  # A reader is slower than the status that these read.
            eventually(mismatch, equals="")
        else:
            assert not (found := mismatch()), found
