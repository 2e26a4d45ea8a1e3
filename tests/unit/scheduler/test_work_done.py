"""Work that must not grow with the square of a gang's size. It is counted, not timed."""

from unittest.mock import patch

from lahar_scheduler import binding
from lahar_scheduler.plan import BindClaim
from lahar_scheduler.plugins.predicates import volume_stock
from tests.e2e.support.objects import job, node, pod, pod_group, task
from tests.unit.scheduler.placement.builders import claim, mounts, storage_class, volume
from tests.unit.scheduler.sharing import conf, cpu_queue, elastic, world_of
from tests.unit.scheduler.world import World


def counting(module, name):
    return patch.object(module, name, wraps=getattr(module, name))


def test_the_node_of_an_elastic_pod_is_checked_only_once_its_victim_has_gone():
    nodes = (node(f"n{number}", cpu=4) for number in range(10))
    queues = cpu_queue("a", 20), cpu_queue("b", 20)
    world = world_of(conf("capacity", actions="reclaim"), *nodes, *queues, elastic("lender", 40, queue="a"))
    with counting(binding, "still_fits") as checks:
        assert world.run(elastic("owner", 20, queue="b")).counts == {"lender": 20, "owner": 20}
    assert checks.call_count <= 2 * 20


def test_volumes_are_sifted_once_for_all_claims_of_a_kind():
    volumes = (volume(f"v{number}", "local", "n") for number in range(30))
    claims = (claim(f"c{number}", "local") for number in range(10))
    pods = (pod(f"p{number}", 1, group="j", **mounts(f"c{number}")) for number in range(10))
    world = World(node("n", cpu=10), storage_class("local"), *volumes, *claims)
    with counting(volume_stock, "reach") as sifted:
        world.run(pod_group("j", minMember=10), *pods)
    assert len({each.volume.key for each in world.made(BindClaim)}) == 10
    assert sifted.call_count <= 2 * 30


def test_a_job_that_waits_for_admission_is_one_member_for_each_task():
    huge = job("huge", task("a", 25_000), task("b", 25_000), queue="small")
    world = World(node("n"), cpu_queue("small", capability=10), huge).run()
    members = world.scheduler.cluster.gangs.by_key[world.group("huge").key].members
    assert (len(members.all), members.size, world.phase("huge")) == (2, 50_000, "Pending")
