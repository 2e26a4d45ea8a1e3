"""Taking over a cluster from Volcano, and handing it back."""

import yaml

from lahar_scheduler.configuration import SHIPPED
from tests.e2e.support.manual import example, lay_out_clone
from tests.e2e.support.objects import job, node, pod, pod_group, queue, task, template
from tests.e2e.support.waiting import eventually, steadily

VOLCANO = "volcano-system"
WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
THEN = "2024-05-01T10:00:00Z"
WATCHED = ("Job", "PodGroup", "Pod", "Secret", "ConfigMap", "Service", "PersistentVolumeClaim")
VOLCANOS_JOB_STATUS = {
    *("state", "minAvailable", "pending", "running", "succeeded", "failed", "unknown", "terminating"),
    *("taskStatusCount", "version", "retryCount", "runningDuration", "controlledResources", "conditions"),
}


def owned(document, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    reference |= {"controller": True, "blockOwnerDeletion": True}
    return document | {"metadata": document["metadata"] | {"ownerReferences": [reference]}}


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def leave_job(cluster, name, phase, replicas, *, version=0, group="{name}-{uid}", placed=True, **spec):
    """Store a job with its PodGroup and pods, as Volcano's controller and scheduler leave them."""
    policies = [{"event": event, "action": "RestartJob"} for event in ("PodEvicted", "PodFailed")]
    defaults = {"queue": "research", "schedulerName": "volcano", "maxRetry": 3, "minAvailable": replicas}
    stored = cluster.create(
        job(name, task("w", replicas, minAvailable=replicas, maxRetry=3), policies=policies, **defaults, **spec)
    )
    status = {
        "state": {"phase": phase, "lastTransitionTime": THEN},
        "minAvailable": replicas,
        "version": version,
        "retryCount": min(version, 1),
        "conditions": [{"status": each, "lastTransitionTime": THEN} for each in dict.fromkeys(("Pending", phase))],
    }
    group = group.format(**stored["metadata"])
    if phase == "Completed":
        status |= {"succeeded": replicas, "runningDuration": "1h2m3.5s", "version": version + 1}
        status |= {"taskStatusCount": {"w": {"phase": {"Succeeded": replicas}}}}
    else:
        status |= {"running": replicas, "taskStatusCount": {"w": {"phase": {"Running": replicas}}}} if placed else {}
        scheduled = {"type": "Scheduled", "status": "True", "transitionID": "4d1", "lastTransitionTime": THEN}
        progress = (
            {"phase": "Running", "running": replicas, "conditions": [scheduled]} if placed else {"phase": "Inqueue"}
        )
        needs = {"minTaskMember": {"w": replicas}, "minResources": {"cpu": str(replicas), "pods": str(replicas)}}
        cluster.create(
            owned(pod_group(group, minMember=replicas, queue="research", **needs), stored) | {"status": progress}
        )
    cluster.patch("Job", f"{name}/status", {"status": status})
    for index in range(0 if phase == "Completed" else replicas):
        both = {"job-name": name, "queue-name": "research", "task-spec": "w", "task-index": str(index)}
        notes = both | {
            "job-version": str(version),
            "job-retry-count": str(min(version, 1)),
            "template-uid": f"{name}-w",
        }
        labels = both | {"job-namespace": cluster.namespace}
        labels, notes = ({f"volcano.sh/{key}": value for key, value in each.items()} for each in (labels, notes))
        where = {"nodeName": "n"} if placed else {}
        cluster.create(owned(pod(f"{name}-w-{index}", group=group, labels=labels, annotations=notes, **where), stored))
    return stored


def leave_everything(cluster):
    cluster.create(node("n", cpu=16))
    rarely_used = {"type": "kube", "dequeueStrategy": "fifo", "extendClusters": []}
    queues = {"research": ("Open", rarely_used), "retired": ("Closed", {}), "draining": ("Closing", {})}
    for name, (state, spec) in queues.items():
        cluster.create(queue(name, weight=2, parent="root", reclaimable=True, **spec))
        cluster.patch("Queue", f"{name}/status", {"status": {"state": state, "reservation": {"nodes": ["n"]}}})

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volume = {"mountPath": "/data", "volumeClaim": claim, "volumeClaimName": "mpi-pvc-0a1b2c3d4e5f"}
    mpi = leave_job(cluster, "mpi", "Running", 2, version=2, plugins={"ssh": [], "svc": []}, volumes=[volume])
    parts = (
        core(
            "Secret",
            "mpi-ssh",
            stringData={"id_rsa": "in use", "id_rsa.pub": "p", "authorized_keys": "p", "config": "c"},
        ),
        core("ConfigMap", "mpi-svc", data={"w.host": "mpi-w-0.mpi\nmpi-w-1.mpi"}),
        core("Service", "mpi", spec={"clusterIP": "None", "selector": {"volcano.sh/job-name": "mpi"}}),
        core("PersistentVolumeClaim", volume["volumeClaimName"], spec=claim),
    )
    cluster.create(*(owned(each, mpi) for each in parts))
    leave_job(cluster, "ancient", "Running", 2, group="{name}")
    leave_job(cluster, "admitted", "Pending", 2, placed=False)
    leave_job(cluster, "done", "Completed", 2)
    foreign = pod_group("spark", minMember=1, queue="draining") | {"status": {"phase": "Running", "running": 1}}
    cluster.create(foreign, pod("driver", group="spark", nodeName="n"))
    cluster.expect_placed(None, 5)


def snapshot(cluster):
    objects = [(kind, each) for kind in WATCHED for each in cluster.items(kind)]
    identities = {(kind, each["metadata"]["name"]): each["metadata"]["uid"] for kind, each in objects}
    specs = {
        (kind, each["metadata"]["name"]): each["spec"] for kind in ("Job", "Queue") for each in cluster.items(kind)
    }
    statuses = {each["metadata"]["name"]: each["status"] for each in cluster.items("Job")}
    attempts = {name: (status.get("version", 0), status.get("retryCount", 0)) for name, status in statuses.items()}
    return identities, specs, attempts


def remove_lahar(cluster):
    cluster.stop_lahar()
    for kind in WEBHOOKS:
        cluster.delete(kind, "lahar")
    eventually(
        lambda: not cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=[queue("q")], check=False).returncode
    )


def leave_volcano(cluster):
    """Store what the guide looks for of an installation, by the names that Volcano gives it. None of it runs."""
    selector = {"app": "volcano-scheduler"}
    pods = template(labels=selector, restartPolicy="Always")
    deployment = core("Deployment", "volcano-scheduler", spec={"selector": {"matchLabels": selector}, "template": pods})
    settings = core("ConfigMap", "volcano-scheduler-configmap", data={"volcano-scheduler.conf": SHIPPED})
    cluster.create(core("Namespace", VOLCANO))
    for each in deployment | {"apiVersion": "apps/v1"}, settings:
        cluster.create(each | {"metadata": each["metadata"] | {"namespace": VOLCANO}})
    for kind in WEBHOOKS:
        cluster.create(core(kind, "volcano-admission-service-jobs") | {"apiVersion": "admissionregistration.k8s.io/v1"})


def follow_the_guide(cluster, clone):
    """Up to the installation, which test_helm.py has."""
    for step in "kubectl get", "scale", "kubectl apply":
        cluster.shell(example("operate/takeover.md", step), clone)
    saved = yaml.load((clone / "volcano-objects.yaml").read_text(), yaml.CSafeLoader)["items"]
    assert {("Job", "mpi"), ("PodGroup", "spark"), ("Queue", "retired")} <= {
        (each["kind"], each["metadata"]["name"]) for each in saved
    }
    assert "name: jobs.batch.volcano.sh" in (clone / "volcano-crds.yaml").read_text()
    assert (clone / "scheduler.yaml").read_text() == SHIPPED
    assert cluster.get("Deployment", "volcano-scheduler", VOLCANO)["spec"]["replicas"] == 0
    assert [each for kind in WEBHOOKS for each in cluster.items(kind)] == []


def expect_adopted(cluster, before):
    eventually(
        lambda: cluster.status("Queue", "research").get("allocated", {}).get("cpu"), "the queue's use", equals="6"
    )
    for name in ("mpi", "ancient", "admitted"):
        eventually(lambda name=name: cluster.status("Job", name).get("taskRecords"), f"job {name} is adopted")
        cluster.expect_phase(name, "Running")
    steadily(lambda: snapshot(cluster), "nothing is remade or rewritten", equals=before)
    assert len(cluster.placed()) == 7
    assert [cluster.queue_state(name) for name in ("retired", "draining")] == ["Closed", "Closing"]
    assert cluster.status("Queue", "research")["reservation"] == {"nodes": ["n"]}
    assert cluster.get("Secret", "mpi-ssh")["data"]["id_rsa"] == "aW4gdXNl"
    done = cluster.status("Job", "done")
    assert (done["state"]["phase"], done["succeeded"], done["runningDuration"]) == ("Completed", 2, "1h2m3.5s")
    assert cluster.status("Job", "mpi")["conditions"][-1] == {"status": "Running", "lastTransitionTime": THEN}


def test_there_and_back_again(cluster, tmp_path):
    remove_lahar(cluster)
    leave_volcano(cluster)
    leave_everything(cluster)
    before = snapshot(cluster)
    follow_the_guide(cluster, lay_out_clone(tmp_path))
    cluster.restart_lahar(conf=(tmp_path / "scheduler.yaml").read_text())
    expect_adopted(cluster, before)

    # Adopted jobs live on by their policies, and what Lahar makes for them is what Volcano would look for.
    cluster.finish("ancient-w-0", exit_code=1)
    eventually(lambda: cluster.status("Job", "ancient").get("retryCount"), "the job restarts", equals=1)
    cluster.expect_phase("ancient", "Running")
    cluster.expect_placed("ancient", 2)
    eventually(lambda: cluster.group_of("ancient").get("status", {}).get("phase"), "its group", equals="Running")
    remove_lahar(cluster)
    for name, remade in cluster.pods("ancient").items():
        notes = remade["metadata"]["annotations"]
        assert remade["metadata"]["uid"] != before[0]["Pod", name]
        assert notes["volcano.sh/job-version"] == str(cluster.status("Job", "ancient")["version"])
        assert cluster.get("PodGroup", notes["scheduling.k8s.io/group-name"])["status"]["phase"] != "Pending"
    assert not any(each["metadata"].get("finalizers") for kind in WATCHED[:3] for each in cluster.items(kind))

    # Volcano keeps only the fields that it knows. Lahar can take over again without the others.
    for each in cluster.items("Job"):
        unknown = dict.fromkeys(each["status"].keys() - VOLCANOS_JOB_STATUS)
        cluster.patch("Job", f"{each['metadata']['name']}/status", {"status": unknown})
    before = snapshot(cluster)
    cluster.restart_lahar()
    expect_adopted(cluster, before)
