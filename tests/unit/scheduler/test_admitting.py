"""Which gangs are admitted, and so get their pods."""

import pytest

from tests.e2e.support.objects import amounts, job, node, pod, pod_group, scheduler_conf, task
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, gang, world_of


def admitted(world):
    return {job.metadata.name for job in world.all("Job") if world.group(job.key).admitted}


def quota(used=0, **spec):
    hard = {"requests.cpu": "4"}
    status = {"hard": hard, "used": {"requests.cpu": str(used)}}
    return {"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard, **spec}, "status": status}


@pytest.mark.parametrize(("factor", "waiting"), [(1, 0), (None, 2), (1.5, 5)])
def test_overcommit_admits_a_little_more_than_fits(factor, waiting):
    text = conf({"name": "overcommit", "arguments": {"overcommit-factor": factor}})
    world = world_of(text, node("n", 10), gang("full", 10)).run(*(gang(f"j{number}") for number in range(6)))
    assert admitted(world) == {"full", *(f"j{number}" for number in range(waiting))}
    assert "resource in cluster is overused" in world.run(gang("wide", 6)).waiting("wide").message


def test_a_queue_admits_up_to_its_capability_and_a_refusal_blocks_no_later_job():
    jobs = gang("first", 3, 1, "q"), gang("large", 2, 1, "q"), gang("small", 1, 1, "q")
    world = world_of(conf("capacity"), node("n", 16), cpu_queue("q", capability=4), *jobs)
    assert admitted(world) == {"first", "small"}
    assert "queue resource quota insufficient: insufficient cpu" in world.waiting("large").message
    assert world.finish("first").run().counts == {"large": 2, "small": 1}


def test_elastic_replicas_keep_no_job_from_admission():
    world = world_of(conf("capacity"), node("n", 16), cpu_queue("q", capability=4), elastic("wide", 4, 1, "q"))
    assert admitted(world.run(gang("next", 3, 1, "q"))) == {"wide", "next"}


def test_a_gang_that_is_admitted_but_cannot_start_keeps_out_none_that_can():
    nodes = node("n", 3), node("m", 3)
    world = world_of(conf("overcommit", "nodeorder"), *nodes, gang("spread", 2)).run(
        gang("wide", 1, 3), gang("wider", 1, 3)
    )
    assert admitted(world) == {"spread", "wide"}
    assert world.run(gang("small", 4)).counts == {"spread": 2, "small": 4}


def test_without_the_gang_plugin_a_job_with_no_pod_that_fits_keeps_out_none_that_has_one():
    world = world_of(scheduler_conf("enqueue, allocate", ["overcommit", "predicates"]), node("n", 3), node("m", 3))
    world.run(gang("stuck", 1, 5)).run(gang("stuck-too", 1, 4)).run(gang("small", 4))
    assert (admitted(world), world.counts) == ({"stuck", "small"}, {"small": 4})


def test_without_the_gang_plugin_a_pod_whose_affinity_nothing_meets_does_not_count_as_fitting():
    term = {"labelSelector": {"matchLabels": {"app": "none"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    world = world_of(scheduler_conf("enqueue, allocate", ["overcommit", "predicates"]), node("n", 3), node("m", 3))
    world.run(gang("stuck", 1, 5)).run(gang("lonely", 5, pod={"affinity": affinity}))
    assert admitted(world) == {"stuck"}


def test_without_the_gang_plugin_the_pods_of_a_refused_job_stay_only_counted():
    world = world_of(scheduler_conf("enqueue, allocate", ["overcommit", "predicates"]), node("n", 3), node("m", 3))
    world.run(gang("stuck", 1, 5)).run(gang("nowhere", 5, pod={"nodeSelector": {"pool": "none"}}))
    members = world.scheduler.cluster.gangs.by_key[world.group("nowhere").key].members
    assert (admitted(world), [each.count for each in members]) == ({"stuck"}, [5])


@pytest.mark.parametrize("plugin", ["overcommit", "proportion", "capacity"])
def test_what_a_job_could_evict_counts_as_free(plugin):
    world = world_of(conf(plugin, actions="preempt"), node("n"), gang("low", 4))
    assert admitted(world.run(gang("equal", 4))) == {"low"}
    assert world.run(gang("high", 4, priority="high")).counts == {"high": 4}


def test_ten_jobs_that_fit_no_node_get_pods_and_hold_no_quota():
    infeasible = [gang(f"j{number:02}", 1, 5, "q") for number in range(12)]
    world = world_of(conf("overcommit", "capacity"), node("n"), cpu_queue("q", capability=60), *infeasible)
    world.run(gang("beyond", 1, 70, "q"), gang("fine", 4, 1, "q"))
    assert admitted(world) == {"fine", *(f"j{number:02}" for number in range(10))}
    assert world.counts == {"fine": 4}
    assert "j10" in admitted(world.delete("Job", "j00").run())


def test_without_min_resources_there_is_no_vote():
    groups = pod_group("open", minMember=1), pod_group("sized", minMember=1, minResources=amounts(2))
    world = world_of(conf("overcommit"), node("n"), gang("full", 4)).run(*groups)
    assert (world.phase("open"), world.phase("sized")) == ("Inqueue", "Pending")


def test_without_enqueue_every_job_is_admitted():
    world = world_of(scheduler_conf("allocate", ["gang", "overcommit"]), node("n"), gang("a", 4), gang("b", 4))
    assert (admitted(world), world.counts) == ({"a", "b"}, {"a": 4})


def test_a_resource_quota_counts_jobs_that_were_just_admitted():
    world = world_of(conf("resourcequota"), node("n", 16), quota(used=1)).add(gang("a", 2), gang("b", 2))
    world.after_cycle = lambda: world.patch("ResourceQuota", "team", used()) if used() != shown() else None

    def used():
        return {"status": {"used": {"requests.cpu": str(1 + sum(not pod.finished for pod in world.all("Pod")))}}}

    def shown():
        return {"status": {"used": world.get("ResourceQuota", "team").status.used}}

    assert admitted(world.run()) == {"a"}
    assert "requested: requests.cpu=2, used: requests.cpu=3, limited: requests.cpu=4" in world.waiting("b").message
    assert world.finish("a").run().counts == {"b": 2}


def test_a_group_whose_pods_never_come_holds_no_resource_quota():
    unused = pod_group("unused", minMember=2, minResources={"cpu": "4", "requests.cpu": "4"})
    world = world_of(conf("resourcequota"), node("n", 16), quota(), unused).run(gang("j", 2))
    assert world.waiting("j").cause == "ResourceQuota"
    assert world.wait(15).counts == {"j": 2}


def test_a_group_that_ended_before_it_had_its_minimum_holds_no_resource_quota():
    ended = pod_group("ended", minMember=1, minResources={"cpu": "4", "requests.cpu": "4"})
    world = world_of(conf("resourcequota"), quota(), ended, pod("p", 4, group="ended"))
    world.patch("Pod", "p", {"status": {"phase": "Failed"}}).run()
    assert world.run(node("n", 16), gang("j", 2)).wait(15).counts == {"j": 2}


def test_a_job_that_waits_for_new_nodes_keeps_resource_quota_for_its_later_tasks():
    """Otherwise it would start when the nodes come, and then be refused the rest of its pods."""
    waiting = job("waiting", task("first", 1, 1, gpu=1), task("later", 2, 1, dependsOn={"name": ["first"]}))
    world = world_of(conf("resourcequota"), node("n", 16), quota(), waiting)
    world.patch("ResourceQuota", "team", quota(used=1)).run(gang("j", 2))
    assert world.waiting("j").cause == "ResourceQuota"


def test_a_scoped_quota_is_left_to_the_api_server():
    assert world_of(conf("resourcequota"), node("n"), quota(4, scopes=["Terminating"]), gang("j")).counts == {"j": 1}


def waits(time):
    return {"volcano.sh/sla-waiting-time": time}


def test_sla_serves_the_earliest_deadline_first():
    jobs = gang("none"), gang("late", annotations=waits("2h")), gang("soon", annotations=waits("1h"))
    world = world_of(conf("sla"), *jobs)
    assert world.run(node("n", 1)).counts == {"soon": 1}
    assert world.run(node("m", 1)).counts == {"soon": 1, "late": 1}


def test_an_overdue_job_is_admitted_over_later_tiers():
    text = scheduler_conf(
        "enqueue, allocate", ["gang", {"name": "sla", "arguments": {"sla-waiting-time": "1m"}}], ["overcommit"]
    )
    world = world_of(text, node("n"), gang("full", 4)).run(gang("j", 4))
    assert world.wait(59).phase("j") == "Pending"
    assert world.wait(1).phase("j") == "Inqueue"


@pytest.mark.parametrize(
    ("tiers", "first"), [([["sla"], ["gang"]], {"wide": 4}), ([["sla", "gang"]], {"small": 1})], ids=["above", "beside"]
)
def test_from_a_tier_above_gang_an_overdue_job_keeps_the_capacity_that_comes_free(tiers, first):
    world = world_of(scheduler_conf("enqueue, allocate", *tiers), node("n"), gang("a", 2), gang("b", 2))
    world.run(gang("wide", 4, annotations=waits("1m"))).wait(60).run(gang("small"))
    assert world.finish("a").wait(5).finish("b").wait(5).counts == first


def test_a_waiting_time_that_cannot_be_read_is_an_event():
    world = world_of(conf("sla"), node("n"), gang("j", annotations=waits("soon")))
    assert (world.counts, len(world.notices("InvalidAnnotation"))) == ({"j": 1}, 1)


def test_without_backfill_only_gangs_of_best_effort_pods_alone_wait():
    mixed = job("mixed", task("a"), task("b", 2, None))
    world = world_of(scheduler_conf("enqueue, allocate", ["gang"]), node("n"), mixed, gang("light", 1, None))
    assert world.counts == {"mixed": 3}
    assert "lacks the action backfill" in world.waiting("light").message


NOT_EVICTABLE = {  # The queues, the job that fills their parent, and the one that comes.
    "no claim": ([cpu_queue("a", parent="p"), cpu_queue("b", parent="p")], gang("a", 4, 1, "a"), gang("b", 2, 1, "b")),
    "too small an excess": (
        [cpu_queue("a", 3, parent="p"), cpu_queue("b", 2, parent="p")],
        gang("a", 4, 1, "a"),
        gang("b", 2, 1, "b"),
    ),
    "a protected victim": (
        [cpu_queue("a", parent="p")],
        gang("a", 4, 1, "a", annotations={"volcano.sh/preemptable": "false"}),
        gang("b", 2, 1, "a", "high"),
    ),
    "a job that may not preempt": (
        [cpu_queue("a", parent="p")],
        gang("a", 4, 1, "a"),
        gang("b", 2, 1, "a", "high", pod={"preemptionPolicy": "Never"}),
    ),
}


@pytest.mark.parametrize(("queues", "holder", "arrival"), NOT_EVICTABLE.values(), ids=NOT_EVICTABLE)
def test_what_a_job_may_not_evict_does_not_count_as_free(queues, holder, arrival):
    text = conf("capacity", actions="reclaim, preempt")
    world = world_of(text, node("n", 16), cpu_queue("p", capability=4), *queues, holder).run(arrival)
    assert admitted(world) == {"a"}
