import copy
import shutil
import socket
import subprocess
from base64 import b64decode

import msgspec
import pytest

from lahar_api.job import Job
from lahar_api.plugins.ssh_keys import generate_private_key, public_key_of
from lahar_operator.plugins.pipeline import JobPlugins

SELECTOR = {"volcano.sh/job-name": "j", "volcano.sh/job-namespace": "ns"}


def task(name, replicas=1, metadata=None, **pod):
    spec = {"containers": [{"name": name}], **pod}
    return {"name": name, "replicas": replicas, "template": {"metadata": metadata or {}, "spec": spec}}


def job(plugins, *tasks):
    metadata = {"name": "j", "namespace": "ns", "uid": "u"}
    return msgspec.convert({"metadata": metadata, "spec": {"plugins": plugins, "tasks": tasks}}, Job)


def pod(of, name, index=0):
    (chosen,) = (each for each in of.spec.tasks if each.name == name)
    return JobPlugins(of).apply(chosen.template, chosen, index)


def main(of, name, index=0):
    return pod(of, name, index)["spec"]["containers"][0]


def variables(container):
    return {each["name"]: each["value"] for each in container.get("env", ()) if "value" in each}


def objects(of):
    return {f"{each.kind.name}/{each.name}": each.document() for each in JobPlugins(of).objects()}


def files(secret):
    return {name: b64decode(text).decode() for name, text in secret["data"].items()}


def test_the_template_is_left_as_written():
    container = {"name": "worker", "env": [{"name": "A", "value": "1"}], "ports": [], "volumeMounts": None}
    worker = task("worker", 2, containers=[container], initContainers=[{"name": "i"}], volumes=[{"name": "v"}])
    plugins = {name: [] for name in ("env", "mpi", "tensorflow", "ray", "hcclrank")}
    everything = job(plugins | {"pytorch": ["--wait-master-enabled"]}, task("master"), task("head"), worker)
    before = copy.deepcopy(everything)
    assert pod(everything, "worker") == pod(everything, "worker") != worker["template"]
    assert everything == before


def test_controlled_resources():
    recorded = JobPlugins(job({"mpi": [], "hcclrank": []}, task("master"))).controlled_resources()
    assert recorded == {"plugin-mpi": "mpi", "plugin-ssh": "ssh", "plugin-svc": "svc"}


def test_env_comes_after_the_users_variables_in_every_container():
    own = {"name": "c", "env": [{"name": "VC_TASK_INDEX", "value": "mine"}]}
    spec = pod(job({"env": []}, task("w", 3, containers=[own], initContainers=[own])), "w", 2)["spec"]
    for container in spec["containers"] + spec["initContainers"]:
        assert variables(container) == {"VC_TASK_INDEX": "2", "VK_TASK_INDEX": "2"}


def test_svc_objects():
    made = objects(job({"svc": []}, task("ps-a", 2), task("no", 0), task("one", 3, hostname="h", subdomain="s")))
    assert made["Service/j"]["spec"] == {"clusterIP": "None", "selector": SELECTOR}
    assert made["NetworkPolicy/j"]["spec"]["ingress"] == [{"from": [{"podSelector": {"matchLabels": SELECTOR}}]}]
    assert made["ConfigMap/j-svc"]["data"] == {
        "ps_a.host": "j-ps-a-0.j\nj-ps-a-1.j",
        "VC_PS_A_HOSTS": "j-ps-a-0.j,j-ps-a-1.j",
        "VC_PS_A_NUM": "2",
        "no.host": "",
        "VC_NO_HOSTS": "",
        "VC_NO_NUM": "0",
        "one.host": "h.s",
        "VC_ONE_HOSTS": "h.s",
        "VC_ONE_NUM": "1",
    }
    for document in made.values():
        assert [(owner["uid"], owner["controller"]) for owner in document["metadata"]["ownerReferences"]] == [
            ("u", True)
        ]


def test_svc_pods():
    two = job({"svc": []}, task("a", 2), task("b", hostname="h", subdomain="s"))
    first, second = pod(two, "a", 1)["spec"], pod(two, "b")["spec"]
    assert [(spec["hostname"], spec["subdomain"]) for spec in (first, second)] == [("j-a-1", "j"), ("h", "s")]
    assert main(two, "a")["volumeMounts"] == [{"name": "j-svc", "mountPath": "/etc/volcano"}]
    assert [each["valueFrom"]["configMapKeyRef"]["key"] for each in main(two, "a")["env"]] == [
        *("VC_A_HOSTS", "VC_A_NUM", "VC_B_HOSTS", "VC_B_NUM")
    ]


def test_svc_arguments():
    flags = ["--publish-not-ready-addresses", "--disable-network-policy", "--inject-hosts-env=false"]
    open_job = job({"svc": flags}, task("a"))
    assert set(objects(open_job)) == {"Service/j", "ConfigMap/j-svc"}
    assert objects(open_job)["Service/j"]["spec"]["publishNotReadyAddresses"]
    assert "env" not in main(open_job, "a")


def test_ssh_generates_a_matching_pair_and_lists_the_hosts():
    made = files(objects(job({"ssh": ["--ssh-port=2222"]}, task("a")))["Secret/j-ssh"])
    assert made["id_rsa"].startswith("-----BEGIN RSA PRIVATE KEY")
    assert made["id_rsa.pub"] == made["authorized_keys"] == public_key_of(made["id_rsa"])
    assert made["config"] == (
        "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nHost j-a-0\n  HostName j-a-0.j\n  Port 2222\n"
    )


def test_ssh_follows_scaling_without_touching_the_keys():
    (secret,) = JobPlugins(job({"ssh": []}, task("a", 3))).objects()
    patch = files(secret.rescaled())
    assert (list(patch), patch["config"].count("HostName")) == (["config"], 3)


def test_ssh_keeps_given_keys_and_derives_a_missing_public_one():
    key = generate_private_key()
    alone = files(objects(job({"ssh": [f"--ssh-private-key={key}"]}, task("a")))["Secret/j-ssh"])
    assert (alone["id_rsa"], alone["authorized_keys"]) == (key, public_key_of(key))
    both = files(objects(job({"ssh": ["--ssh-private-key=a", "--ssh-public-key=b"]}, task("a")))["Secret/j-ssh"])
    assert (both["id_rsa"], both["authorized_keys"]) == ("a", "b")


@pytest.mark.parametrize(("path", "mode"), [("/root/.ssh", 0o600), ("/home/u/.ssh", 0o644)])
def test_ssh_mount(path, mode):
    spec = pod(job({"ssh": [f"--ssh-key-file-path={path}"]}, task("a")), "a")["spec"]
    assert spec["volumes"][0]["secret"]["defaultMode"] == mode
    assert spec["containers"][0]["volumeMounts"] == [{"name": "j-ssh", "mountPath": path, "subPath": ".ssh"}]


def test_mpi():
    mpi = job({"mpi": []}, task("master"), task("worker", 2))
    assert variables(main(mpi, "master")) == {"MPI_HOST": "j-worker-0.j,j-worker-1.j"}
    assert variables(main(mpi, "worker")) == {}
    assert main(mpi, "worker")["ports"] == [{"name": "mpijob-port", "containerPort": 22}]
    alone = main(job({"mpi": []}, task("master")), "master")
    assert (variables(alone), alone.get("ports")) == ({}, None)


PORTS = {
    "a declared number is not declared again": ({}, [{"containerPort": 22}], [[22], [22]]),
    "a taken name does not keep the port out": ({}, [{"name": "mpijob-port", "containerPort": 1}], [[1, 22], [22]]),
    "the host's port is claimed once": ({"hostNetwork": True}, [], [[22], []]),
}


@pytest.mark.parametrize(("spec", "declared", "numbers"), PORTS.values(), ids=PORTS)
def test_ports_stay_valid(spec, declared, numbers):
    worker = task("worker", containers=[{"name": "a", "ports": declared}, {"name": "b"}], **spec)
    containers = pod(job({"mpi": []}, task("master"), worker), "worker")["spec"]["containers"]
    assert [[port["containerPort"] for port in each.get("ports", ())] for each in containers] == numbers
    assert [port.get("name") for port in containers[0]["ports"]].count("mpijob-port") <= 1


def test_pytorch_numbers_masters_then_workers():
    torch = job({"pytorch": []}, task("worker", 2), task("master", 2), task("other"))
    common = {"MASTER_ADDR": "j-master-0.j", "MASTER_PORT": "23456", "WORLD_SIZE": "4"}
    places = [("master", 0), ("master", 1), ("worker", 0), ("worker", 1)]
    assert [variables(main(torch, *place)) for place in places] == [common | {"RANK": rank} for rank in "0123"]
    assert variables(main(torch, "other")) == common


def test_only_workers_wait_for_the_master_and_their_own_waiter_stays():
    own = [{"name": "wait-for-master"}]
    torch = job({"pytorch": ["--wait-master-enabled"]}, task("master"), task("worker", initContainers=own))
    assert "initContainers" not in pod(torch, "master")["spec"]
    assert [each.get("image") for each in pod(torch, "worker")["spec"]["initContainers"]] == [None]


@pytest.mark.parametrize("only_busybox", [False, True])
@pytest.mark.parametrize(("is_listening", "exit_code"), [(True, 0), (False, 1)])
def test_the_waiter_ends_with_the_masters_answer(is_listening, exit_code, only_busybox, tmp_path, monkeypatch):
    if only_busybox:
        busybox = shutil.which("busybox") or pytest.skip("busybox is not installed")
        subprocess.run([busybox, "--install", "-s", tmp_path], check=True)
        monkeypatch.setenv("PATH", str(tmp_path))
    with socket.socket() as master:
        master.bind(("127.0.0.1", 0))
        if is_listening:
            master.listen()
        flags = ["--wait-master-enabled", "--wait-master-timeout=1", f"--port={master.getsockname()[1]}"]
        torch = job({"pytorch": flags}, task("master", hostname="127.0.0", subdomain="1"), task("worker"))
        (waiter,) = pod(torch, "worker")["spec"]["initContainers"]
        command = [word.replace("$$", "$") for word in waiter["command"]]  # As the kubelet does.
        assert subprocess.run(command, check=False, timeout=30).returncode == exit_code


def test_tensorflow():
    tasks = task("w", 2), task("ps"), task("chief", 0), task("board")
    flow = job({"tensorflow": ["--worker=w"]}, *tasks)
    cluster = '{"cluster":{"ps":["j-ps-0.j:2222"],"worker":["j-w-0.j:2222","j-w-1.j:2222"]},'
    assert variables(main(flow, "w", 1)) == {"TF_CONFIG": cluster + '"task":{"type":"worker","index":1}}'}
    assert variables(main(flow, "board")) == {"TF_CONFIG": cluster + '"task":{"type":"board","index":0}}'}
    assert variables(main(job({"tensorflow": []}, task("worker")), "worker")) == {}


def test_ray_starts_the_named_containers():
    worker = task("worker", containers=[{"name": "worker", "args": ["a"]}, {"name": "logs"}])
    ray = job({"ray": ["--port=1"]}, task("head"), worker)
    assert main(ray, "head")["command"][2] == (
        "ray start --head --block --dashboard-host=0.0.0.0 --port=1 "
        "--dashboard-port=8265 --ray-client-server-port=10001"
    )
    started, logs = pod(ray, "worker")["spec"]["containers"]
    assert (started["command"], started["args"]) == (["sh", "-c", "ray start --block --address=j-head-0.j:1"], ["a"])
    assert "command" not in logs


def test_rays_service_targets_numbers_and_is_let_through():
    made = objects(job({"ray": []}, task("head")))
    service, policy = made["Service/j-head-svc"]["spec"], made["NetworkPolicy/j-head-svc"]["spec"]
    assert service["selector"] == policy["podSelector"]["matchLabels"] == SELECTOR | {"volcano.sh/task-spec": "head"}
    assert [port["targetPort"] for port in service["ports"]] == [6379, 8265, 10001]
    assert [port["port"] for port in policy["ingress"][0]["ports"]] == [6379, 8265, 10001]
    unisolated = objects(job({"ray": [], "svc": ["--disable-network-policy"]}, task("head")))
    assert not [name for name in unisolated if name.startswith("NetworkPolicy")]


RANKED = [{"name": "c", "env": [{"name": "RANK", "value": "7"}]}]
HCCL = {
    "a worker follows the masters": ({}, task("worker", 2), "3"),
    "another task has none": ({}, task("other", 2), None),
    "the template's stays": ({}, task("worker", 2, {"annotations": {"hccl/rankIndex": "9"}}), "9"),
    "a literal RANK counts in any task": ({}, task("other", 2, containers=RANKED), "7"),
    "pytorch's RANK is seen": ({"pytorch": ["--worker=other"]}, task("other", 2), "3"),
}


@pytest.mark.parametrize(("more", "ranked", "rank"), HCCL.values(), ids=HCCL)
def test_hcclrank(more, ranked, rank):
    made = pod(job({"hcclrank": [], **more}, task("master", 2), ranked), ranked["name"], 1)
    assert made["metadata"].get("annotations", {}).get("hccl/rankIndex") == rank
