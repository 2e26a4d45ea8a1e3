"""Lahar and the real kube-scheduler agree on whether, and on which nodes, a pod may run."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lahar_sandbox.cluster import Sandbox
from lahar_sandbox.programs import PROGRAMS, find_programs
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from tests.e2e.differential.generator import RandomCluster
from tests.e2e.differential.verdicts import LaharsView, ask_kube_scheduler, stored_objects
from tests.e2e.support.objects import scheduler_conf

ROUNDS = int(os.environ.get("LAHAR_DIFFERENTIAL_ROUNDS", "1"))
CLUSTERS = 25  # In each round.
PROBES = 12
POLICY = parse_configuration(SHIPPED)


@pytest.fixture
def sandbox(no_cluster, tmp_path):
    """No controller and no kubelet runs here, so both schedulers see the same objects."""
    sandbox = Sandbox(tmp_path, find_programs((*PROGRAMS, "kube-scheduler")))
    try:
        sandbox.start_control_plane()
        yield sandbox
    finally:
        sandbox.processes.stop_all()


@pytest.mark.parametrize("first_seed", range(0, ROUNDS * CLUSTERS, CLUSTERS))
def test_lahar_allows_just_the_nodes_that_kube_scheduler_does(sandbox, first_seed):
    clusters = [RandomCluster(sandbox.api, first_seed + number, PROBES) for number in range(CLUSTERS)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(RandomCluster.create, clusters))
    stored = stored_objects(sandbox.api)
    passed = ask_kube_scheduler(sandbox)

    lahar = LaharsView(stored, POLICY)
    expected = {probe.metadata.name: passed.get(probe.metadata.name, set()) for probe in lahar.probes}
    assert len(expected) == CLUSTERS * PROBES
    assert {probe.metadata.name: lahar.passing_nodes(probe) for probe in lahar.probes} == expected
    for probe in lahar.probes:
        assert lahar.chosen_node(probe) in (expected[probe.metadata.name] or {None}), probe.key

    # The sample that always runs must notice the loss of any one filter.
    filters = next(each.settings.filters for each in POLICY.plugins if each.name == "predicates")
    for name in sorted(filters) if first_seed == 0 else ():
        without = {"name": "predicates", "arguments": {f"predicate.{name}Enable": False}}
        broken = LaharsView(stored, parse_configuration(scheduler_conf("enqueue, allocate, backfill", [without])))
        noticed = (broken.passing_nodes(probe) != expected[probe.metadata.name] for probe in broken.probes)
        assert any(noticed), f"no probe depends on the filter {name}"
