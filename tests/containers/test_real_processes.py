"""Shell scripts in real containers. They leave what they saw in a folder that the test reads."""

from tests.containers.node import IMAGE, NODE
from tests.e2e.support.objects import container, job, priority_class, task
from tests.e2e.support.waiting import eventually

SECONDS = 60


def script(name, replicas, text, notes, cpu="10m", **fields):
    mount = {"name": "notes", "mountPath": "/notes"}
    main = container(cpu, image=IMAGE, imagePullPolicy="Never", command=["sh", "-ec", text], volumeMounts=[mount])
    volume = {"name": "notes", "hostPath": {"path": str(notes)}}
    return task(name, replicas, pod={"containers": [main], "volumes": [volume]}, **fields)


def read(notes):
    return {path.name: path.read_text().split() for path in notes.iterdir()}


def test_a_gang_finds_itself_through_what_the_plugins_gave_it(cluster, tmp_path):
    meet = """
        mkdir /www; echo $RANK/$WORLD_SIZE > /www/rank; httpd -p $MASTER_PORT -h /www
        for host in $MASTER_ADDR $(cat /etc/volcano/worker.host); do
            until wget -q -O - http://$host:$MASTER_PORT/rank >> /heard; do sleep 0.3; done
        done
        cp /heard /notes/$(hostname)
        until [ $(ls /notes | wc -l) = $WORLD_SIZE ]; do sleep 0.2; done
    """
    tasks = script("master", 1, meet, tmp_path), script("worker", 2, meet, tmp_path)
    cluster.create(job("meet", *tasks, plugins={"pytorch": []}))
    cluster.expect_phase("meet", "Completed", SECONDS)
    pods = ("meet-master-0", "meet-worker-0", "meet-worker-1")
    assert read(tmp_path) == {pod: ["0/3", "1/3", "2/3"] for pod in pods}


def test_an_exit_code_restarts_the_whole_job_once(cluster, tmp_path):
    crash_once = """
        until [ -e /notes/peer ]; do sleep 0.1; done
        echo started >> /notes/crasher
        [ $(wc -l < /notes/crasher) -gt 1 ] || exit 7
    """
    wait_for_it = """
        trap 'exit 143' TERM; echo started >> /notes/peer
        until [ $(wc -l < /notes/peer) -gt 1 ]; do sleep 0.1; done
    """
    tasks = script("crasher", 1, crash_once, tmp_path), script("peer", 1, wait_for_it, tmp_path)
    cluster.create(job("crash", *tasks, policies=[{"exitCode": 7, "action": "RestartJob"}]))
    cluster.expect_phase("crash", "Completed", SECONDS)
    status = cluster.status("Job", "crash")
    assert status["retryCount"] == 1
    assert "crash-crasher-0 failed with exit code 7" in status["lastRestart"]
    assert read(tmp_path) == {"crasher": ["started"] * 2, "peer": ["started"] * 2}


def test_a_preempted_process_gets_its_sigterm_and_time_to_save(cluster, tmp_path):
    train = """
        if [ -e /notes/story ]; then echo resumed >> /notes/story; exit; fi
        trap 'echo sigterm >> /notes/story; sleep 2; echo saved >> /notes/story; exit 0' TERM
        echo started >> /notes/story
        while true; do sleep 0.1; done
    """
    most = f"{int(cluster.status('Node', NODE)['allocatable']['cpu']) * 600}m"
    low = script("w", 1, train, tmp_path, most, annotations={"volcano.sh/preemptable": "true"})
    cluster.create(priority_class("urgent", 100), job("low", low))
    eventually(lambda: read(tmp_path), "it runs", equals={"story": ["started"]}, seconds=SECONDS)
    cluster.create(
        job("high", script("w", 1, "echo urgent >> /notes/story", tmp_path, most), priorityClassName="urgent")
    )
    cluster.expect_phase("high", "Completed", SECONDS)
    # It exited with 0, but while it was being evicted: that is no success.
    cluster.expect_phase("low", "Completed", SECONDS)
    assert read(tmp_path) == {"story": ["started", "sigterm", "saved", "urgent", "resumed"]}
