from tests.e2e.support.objects import command, job, node, pod_group, queue, task
from tests.e2e.support.waiting import eventually


def order(cluster, *orders):
    """Send the commands in one burst, and wait until all are consumed."""
    cluster.create(*(command(f"{action}Queue", cluster.get("Queue", name)) for action, name in map(str.split, orders)))
    eventually(lambda: cluster.items("Command"), "the commands are consumed", equals=[])


def expect_states(cluster, **states):
    eventually(lambda: {name: cluster.queue_state(name) for name in states}, "the states", equals=states)


def test_a_closed_subtree_drains_and_opens_again(cluster):
    cluster.create(queue("p"), queue("busy", parent="p"), queue("idle", parent="p"))
    cluster.create(node("n1"), job("j", task("w"), queue="busy"))
    cluster.expect_placed("j", 1)
    order(cluster, "Close p")
    expect_states(cluster, p="Closing", busy="Closing", idle="Closed")
    assert cluster.placed("j")
    cluster.finish("j-w-0")
    expect_states(cluster, p="Closed", busy="Closed")
    order(cluster, "Open p")
    expect_states(cluster, p="Open", busy="Open", idle="Open")


def test_commands_sent_while_lahar_is_down_keep_their_order(cluster):
    cluster.create(queue("p"), queue("a", parent="p"), queue("b", parent="p"))
    order(cluster, "Close p", "Close a")
    cluster.stop_lahar()
    for action, name in (("Open", "a"), ("Close", "b"), ("Open", "p"), ("Open", "b"), ("Close", "root")):
        cluster.create(command(f"{action}Queue", cluster.get("Queue", name)))
    cluster.restart_lahar()
    order(cluster)
    expect_states(cluster, root="Open", p="Open", a="Closed", b="Open")
    (refusal,) = eventually(lambda: cluster.events("a", "CommandRefused", "default"), "the refusal is an event")
    assert "queue p above it is closed" in refusal["message"]


def test_a_queue_counts_its_pod_groups(cluster):
    def counters():
        return {name: value for name, value in cluster.status("Queue", "q").items() if isinstance(value, int)}

    cluster.create(node("n1"), queue("q", capability={"cpu": "1"}), job("j", task("w"), queue="q"))
    cluster.create(pod_group("large", queue="q", minMember=1, minResources={"cpu": "2"}))
    eventually(counters, "the counters", equals={"running": 1, "pending": 1})
    cluster.delete("PodGroup", "large")
    eventually(counters, "the counters", equals={"running": 1})
