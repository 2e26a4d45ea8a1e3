"""Reservations in snapshots, `lahar plan` and `lahar simulate`."""

import json
import time

import pytest

from benchmarks.window import measure
from lahar_api.meta import timestamp
from lahar_scheduler.configuration import RECOMMENDED
from tests.e2e.support.objects import job, node, reservation, simulated, task
from tests.unit.scheduler.world import World
from tests.unit.simulator.test_simulation import HOUR, lahar, line, snapshot_of  # noqa: F401

PLAN = "plan -f j.yaml --snapshot s.json -o json"


def lasting(name, estimate, really=None):
    return job(name, task("w", annotations=simulated(run_time=really)), runningEstimate=estimate)


def test_plan_sees_those_of_a_snapshot(lahar):  # noqa: F811
    world = World(node("n"), conf=RECOMMENDED)
    world.run(reservation("firmware", HOUR, "4h", world.now, nodeSelector={}))
    long, short = lahar(PLAN, s_json=snapshot_of(world), j_yaml=[lasting("long", "2h"), lasting("short", "10m")])
    assert (short["starts"], long["starts"], long["cause"]) == (True, False, "Maintenance")
    assert long["estimatedStart"] == f"{timestamp(world.now + 5 * HOUR):%Y-%m-%dT%H:%M:%SZ}"


def test_plan_tries_one_from_the_file_and_refuses_what_the_cluster_would(lahar):  # noqa: F811
    world = World(node("n"), conf=RECOMMENDED).run()
    given = [reservation("r", HOUR, "4h", world.now, nodeCount=1), lasting("long", "2h")]
    assert lahar(PLAN, s_json=snapshot_of(world), j_yaml=given)[0]["cause"] == "Maintenance"
    assert "there is no queue nlp" in lahar(
        PLAN, j_yaml=[reservation("r", 0, "1h", nodeCount=1, queues=["nlp"]), given[1]]
    )


def test_a_snapshot_without_any_is_what_earlier_releases_wrote():
    saved = json.loads(snapshot_of(World(node("n")).run()))
    assert (saved["version"], "reservations.lahar.sh" in saved["objects"]) == (1, False)


@pytest.mark.parametrize("real_date", [False, True])
def test_simulate_evicts_a_job_that_overruns_and_waits_however_long_the_window_is(lahar, real_date):  # noqa: F811
    window = reservation("r", HOUR, "20d", time.time() if real_date else 0, nodeSelector={})
    figures = lahar("simulate j.yaml --nodes 1 -o json", j_yaml=[window, lasting("late", "10m", really="2h")])
    assert (figures["evicted_pods"], round(figures["longest_wait_hours"], 1)) == (1, 481)


def test_a_reservation_keeps_a_rack_busy_that_a_cordon_idles(tmp_path):
    """One job of two days sets the cordon's lead. All others take four hours, and there are always enough."""
    jobs = [line(0, 48 * HOUR, 1, 48 * HOUR), *(line(0, 4 * HOUR, 1, 4 * HOUR) for _ in range(90))]
    (log := tmp_path / "log.swf").write_text("".join(jobs))
    lead, results = measure(log, nodes=2, rack_size=1, weeks=1)
    use = {name: result[:2] for name, result in results.items()}
    assert (lead, use) == (48 * HOUR, {"No maintenance": (1, 1), "Reservation": (1, 0), "Cordon": (0, 0)})
