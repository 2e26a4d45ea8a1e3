"""Preemption, reclaim and the configuration file, on a real API server."""

import pytest

from tests.e2e.support.endpoints import fetch
from tests.e2e.support.objects import node, priority_class, simulated
from tests.e2e.support.waiting import eventually, steadily
from tests.unit.scheduler.sharing import CLASSES, TREE, conf, cpu_queue, elastic, gang

EVICTING = conf(TREE, actions="reclaim, preempt")


def prepare(cluster, *objects):
    cluster.create(*map(priority_class, CLASSES, CLASSES.values()), node("n"), *objects)


@pytest.mark.lahar(conf=EVICTING)
def test_a_victim_is_told_for_whom_and_why_and_its_room_is_held(cluster):
    low = elastic("low", 4)
    low["spec"]["tasks"][0]["template"]["metadata"]["annotations"] = simulated(stop_delay="3s")
    prepare(cluster, low)
    cluster.expect_placed("low", 4)
    cluster.create(gang("high", priority="high"))

    eventually(lambda: "deletionTimestamp" in cluster.get("Pod", "low-w-3")["metadata"], "the last replica terminates")
    conditions = {each["type"]: each for each in cluster.status("Pod", "low-w-3")["conditions"]}
    assert (conditions["DisruptionTarget"]["status"], conditions["DisruptionTarget"]["reason"]) == (
        "True",
        "PreemptionByScheduler",
    )
    assert cluster.status("Pod", "high-w-0")["nominatedNodeName"] == "n"
    [event] = eventually(lambda: cluster.events("low-w-3", "Evict"), "the victim has an event")
    assert event["message"] == (
        f"Pod is evicted, because of preempt: its room goes to job {cluster.namespace}/high;"
        " its priority, 9, is above this gang's, 1"
    )
    eventually(lambda: cluster.events(cluster.group_of("low")["metadata"]["name"], "Evict"), "so has its PodGroup")
    cluster.expect_placed("high", 1)
    assert sorted(cluster.placed("low")) == ["low-w-0", "low-w-1", "low-w-2"]


@pytest.mark.lahar(conf=EVICTING)
def test_a_queue_lends_what_it_deserves_and_takes_it_back(cluster):
    prepare(cluster, cpu_queue("a", 1), cpu_queue("b", 3), elastic("a", 4, 1, "a", priority="high"))
    cluster.expect_placed("a", 4)
    cluster.kubectl("apply", "-f", "-", stdin=[elastic("b", 4, 1, "b")])
    cluster.expect_placed("b", 3)
    why = f"its room goes to job {cluster.namespace}/b of queue b; queue a holds more than it deserves"
    eventually(lambda: why in cluster.kubectl("get", "events").stdout, "kubectl shows for whom and why")
    steadily(lambda: list(cluster.placed("a")), "a keeps what it deserves", equals=["a-w-0"], seconds=0.5)
    cluster.finish(*cluster.placed("b"))
    cluster.expect_placed("a", 3)


def test_the_configuration_follows_a_config_map_and_outlives_a_bad_version(cluster, tmp_path):
    def publish(version, text):
        """As a kubelet updates a mounted ConfigMap."""
        (tmp_path / version).mkdir()
        (tmp_path / version / "scheduler.conf").write_text(text)
        (tmp_path / "..next").symlink_to(version)
        (tmp_path / "..next").replace(tmp_path / "..data")

    def is_valid():
        return 'lahar_configuration_valid{name="scheduler"} 1.0' in fetch(cluster, "/metrics")[1]

    publish("first", conf())
    (tmp_path / "scheduler.conf").symlink_to("..data/scheduler.conf")
    cluster.restart_lahar(f"--scheduler-conf={tmp_path / 'scheduler.conf'}")
    prepare(cluster, elastic("low", 4))
    cluster.expect_placed("low", 4)
    cluster.create(gang("high", priority="high"))
    cluster.expect_waiting("high")

    publish("second", conf("tdm", actions="preempt"))
    cluster.expect_placed("high", 1)
    assert "plugin tdm is not implemented" in cluster.log()
    assert is_valid()

    publish("third", conf(actions="premept"))
    eventually(lambda: not is_valid(), "the metric shows the refusal")
    assert "'premept' is unknown" in cluster.log()
    cluster.create(gang("later", priority="high"))
    cluster.expect_placed("later", 1)

    publish("fourth", conf())
    eventually(is_valid, "the metric recovers")
