"""The sandbox's stand-in for kubelets."""

from tests.e2e.support.objects import pod, simulated
from tests.e2e.support.waiting import eventually, steadily


def bound(name, **script):
    return pod(name, nodeName="anywhere", schedulerName="none", annotations=simulated(**script))


def ending(cluster, name):
    status = cluster.status("Pod", name)
    states = [container["state"] for container in status.get("containerStatuses", [])]
    return status["phase"], [state["terminated"]["exitCode"] for state in states if "terminated" in state]


def test_pods_end_as_their_annotations_say(control_plane):
    c = control_plane
    c.create(bound("endless"), bound("stuck", start_delay="forever"), bound("typo", run_time="soon"))
    c.create(bound("good", run_time="0.1s"), bound("bad", run_time="0.1s", exit_code=3))
    eventually(lambda: ending(c, "good"), equals=("Succeeded", [0]))
    eventually(lambda: ending(c, "bad"), equals=("Failed", [3]))
    assert (ending(c, "endless"), ending(c, "stuck"), ending(c, "typo")) == (
        ("Running", []),
        ("Pending", []),
        ("Failed", []),
    )
    assert "lahar.sh/simulated-run-time: 'soon' is not a duration" in c.status("Pod", "typo")["message"]
    c.finish("endless", exit_code=7)
    assert ending(c, "endless") == ("Failed", [7])


def test_a_deleted_pod_stays_until_it_has_stopped(control_plane):
    c = control_plane
    c.create(bound("slow", stop_delay="forever"), bound("prompt"))
    c.expect_placed(None, 2)
    c.kubectl("delete", "pods", "--all", "--wait=false")
    eventually(lambda: list(c.pods()), equals=["slow"])
    steadily(lambda: list(c.pods()), equals=["slow"], seconds=0.3)
    c.patch("Pod", "slow", {"metadata": {"annotations": simulated(stop_delay="0s")}})
    eventually(c.pods, equals={})


def test_pods_start_again_after_the_control_plane_was_killed(control_plane):
    control_plane.sandbox.processes.stop("etcd")
    control_plane.sandbox.start_etcd()
    control_plane.restart_api_server()
    control_plane.create(bound("later"))
    control_plane.expect_placed(None, 1)
