"""The kind Reservation, from the command line to the eviction."""

import pytest

from lahar_sandbox.api import Refused
from tests.e2e.support.commands import lahar
from tests.e2e.support.objects import job, node, queue, reservation, task
from tests.e2e.support.waiting import eventually
from tests.e2e.test_access import grant, may


def test_a_booking_evicts_at_no_cost_in_retries_and_gives_the_node_back(cluster):
    restarts = [{"event": "PodEvicted", "action": "RestartJob"}]
    cluster.create(node("n"), queue("nlp"), job("other", task("w"), maxRetry=1, policies=restarts))
    cluster.expect_placed("other", 1)
    made = lahar(cluster, "reserve", "paper", "--start=+1s", "--duration=1d", "--nodes=1", "-q", "nlp", "-o", "json")
    assert made.json["nodes"] == ["n"]
    eventually(lambda: cluster.group_of("other").get("status", {}).get("waiting", {}).get("cause"), equals="Booked")
    assert "reservation paper has 1 node for queue nlp until" in lahar(cluster, "explain", "other").out
    row = lahar(cluster, "reservations", "--time-zone=Asia/Tokyo").out
    assert all(text in row for text in ("paper", "JST", "queue nlp", "1: n"))
    eventually(lambda: lahar(cluster, "nodes", "-o", "json").json["items"][0]["state"], equals="Booked")
    cluster.delete("Reservation", "paper")
    cluster.expect_placed("other", 1)
    assert not cluster.status("Job", "other").get("retryCount")


def test_admission_sees_the_other_reservations_and_what_pruning_would_hide(cluster):
    cluster.create(node("n"), queue("nlp"), reservation("first", 3600, "2h", nodeCount=1, queues=["nlp"]))
    with pytest.raises(Refused, match="only 0 would be left by reservation first"):
        cluster.create(reservation("second", 7200, "2h", nodeCount=1, queues=["default"]))
    with pytest.raises(Refused, match="labels belong under matchLabels"):
        cluster.create(reservation("careless", 86400, "2h", nodeSelector={"rack": "r3"}))


def test_plain_users_may_read_one_but_not_make_one(cluster):
    grant(cluster, "user-a", "admin")
    eventually(lambda: may(cluster, "user-a", "list", "reservations.lahar.sh"))
    assert not may(cluster, "user-a", "create", "reservations.lahar.sh")
