"""Lahar and the real kube-scheduler agree on the nodes where a pod's claims can be allocated."""

import os
from concurrent.futures import ThreadPoolExecutor

from lahar_api.meta import to_json
from lahar_sandbox.cluster import Sandbox
from lahar_sandbox.programs import PROGRAMS, find_programs
from lahar_sandbox.slices import FEATURE_GATES, SERVES_TAINT_RULES
from lahar_scheduler.configuration import SHIPPED, parse_configuration
from lahar_scheduler.plan import ReserveDevices
from tests.e2e.differential.devices import RandomDevices
from tests.e2e.differential.verdicts import LaharsView, ask_kube_scheduler, stored_objects

CLUSTERS = 12 * int(os.environ.get("LAHAR_DIFFERENTIAL_ROUNDS", "1"))
PROBES = 15


def test_lahar_finds_devices_on_just_the_nodes_where_kube_scheduler_does(no_cluster, tmp_path):
    sandbox = Sandbox(tmp_path, find_programs((*PROGRAMS, "kube-scheduler")))
    try:
        sandbox.start_control_plane(FEATURE_GATES, SERVES_TAINT_RULES)
        sandbox.api.discover()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(RandomDevices.create, (RandomDevices(sandbox.api, seed, PROBES) for seed in range(CLUSTERS))))
        stored = stored_objects(sandbox.api)
        passed = ask_kube_scheduler(sandbox, FEATURE_GATES)
        lahar = LaharsView(stored, parse_configuration(SHIPPED))
        written = {
            probe.metadata.name: accepted_allocations(sandbox.api, lahar.attempt(probe)) for probe in lahar.probes
        }
    finally:
        sandbox.processes.stop_all()

    expected = {probe.metadata.name: passed.get(probe.metadata.name, set()) for probe in lahar.probes}
    assert len(expected) == CLUSTERS * PROBES
    assert 0.25 < sum(map(bool, expected.values())) / len(expected) < 0.85, "the probes are too easy or too hard"
    assert {probe.metadata.name: lahar.passing_nodes(probe) for probe in lahar.probes} == expected
    assert {name for name in written if written[name]} == {name for name in expected if expected[name]}


def accepted_allocations(api, decisions):
    """Have the API server validate each allocation by a dry run, and count them."""
    allocating = [each for each in decisions if isinstance(each, ReserveDevices) and each.allocation]
    for each in allocating:
        path = api.path("ResourceClaim", f"{each.claim.metadata.name}/status", each.claim.metadata.namespace)
        body, merge = (
            {"status": {"allocation": to_json(each.allocation)}},
            {"Content-Type": "application/merge-patch+json"},
        )
        api.call("PATCH", path, body, merge, dryRun="All", fieldValidation="Strict")
    return len(allocating)
