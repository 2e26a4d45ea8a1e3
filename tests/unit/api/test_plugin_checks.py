import msgspec
import pytest

from lahar_api.job import Job
from lahar_api.plugins.arguments import Mpi, Pytorch, Ray, Svc, read_plugins, with_implied
from lahar_api.plugins.checks import plugin_findings
from lahar_api.plugins.ssh_keys import generate_private_key

PRIVATE_KEY = generate_private_key()


def task(name="master", replicas=1, **pod):
    return {"name": name, "replicas": replicas, "template": {"spec": {"containers": [{"name": name}], **pod}}}


def job(plugins, *tasks, name="j", **spec):
    return msgspec.convert(
        {"metadata": {"name": name}, "spec": {"plugins": plugins, "tasks": tasks or [task()], **spec}}, Job
    )


READ = {
    "two dashes": ("mpi", ["--port=5"], Mpi(port=5)),
    "one dash": ("mpi", ["-master=m"], Mpi(master="m")),
    "the value as the next item": ("mpi", ["--worker", "w", "--port", "5"], Mpi(worker="w", port=5)),
    "the last one wins": ("mpi", ["--port=5", "--port=6"], Mpi(port=6)),
    "a bare boolean": ("pytorch", ["--wait-master-enabled", "--port=5"], Pytorch(wait_master_enabled=True, port=5)),
    "short booleans": (
        "svc",
        ["--inject-hosts-env=F", "--disable-network-policy=1"],
        Svc(inject_hosts_env=False, disable_network_policy=True),
    ),
    "ray's camel case": ("ray", ["--dashboardPort=1", "--headContainer=c"], Ray(dashboard_port=1, head_container="c")),
}


@pytest.mark.parametrize(("plugin", "items", "arguments"), READ.values(), ids=READ)
def test_arguments(plugin, items, arguments):
    plugins, problems = read_plugins({plugin: items})
    assert (getattr(plugins, plugin), problems) == (arguments, [])


def test_a_wrong_argument_does_not_drop_the_ones_after_it():
    plugins, problems = read_plugins({"mpi": ["--prot=1", "--master=m"]})
    assert (plugins.mpi, [problem.path for problem in problems]) == (Mpi(master="m"), ["spec.plugins.mpi[0]"])


def test_implied_plugins():
    assert with_implied({"mpi": [], "ssh": ["-ssh-port=2"]}) == {"mpi": [], "ssh": ["-ssh-port=2"], "svc": []}
    assert all(with_implied({name: []}) == {name: [], "svc": []} for name in ("pytorch", "tensorflow", "ray"))
    assert all(with_implied({name: []}) == {name: []} for name in ("env", "ssh", "hcclrank"))


MOUNTING = [{"name": "c", "volumeMounts": [{"mountPath": "/etc/volcano"}]}]
REFUSED = {
    "an unknown plugin": (job({"spark": []}), "spec.plugins.spark", "unable to find job plugin"),
    "no mpi master": (job({"mpi": []}, task("worker")), "spec.plugins.mpi", "mpi master task was not found"),
    "no ray head": (job({"ray": []}), "spec.plugins.ray", "head task was not found"),
    "one ray port twice": (job({"ray": ["--port=8265"]}, task("head")), "spec.plugins.ray", "differ"),
    "a dotted name": (job({"ssh": []}, name="a.b"), "metadata.name", "only a-z"),
    "a long volume name": (job({"svc": []}, name="a" * 60), "metadata.name", "name by 1"),
    "a long Service name": (job({"ray": []}, task("head"), name="a" * 56), "metadata.name", "name by 2"),
    "a volume of the plugin's name": (
        job({"svc": []}, task(volumes=[{"name": "j-svc"}])),
        "spec.tasks[0].template.spec.volumes",
        "rename",
    ),
    "a mount at the plugin's path": (
        job({"svc": []}, task(initContainers=MOUNTING)),
        "spec.tasks[0].template.spec",
        "elsewhere",
    ),
    "a claim at the plugin's path": (
        job({"ssh": []}, volumes=[{"mountPath": "/root/.ssh"}]),
        "spec.volumes[0].mountPath",
        "elsewhere",
    ),
    "a variable too long to start with": (job({"svc": []}, task(replicas=10_000)), "spec.plugins.svc", "=false"),
    "hosts too many for a Secret": (job({"ssh": []}, task(replicas=2_000_000_000)), "spec.plugins.ssh", "Secret"),
}


@pytest.mark.parametrize(("wrong", "path", "phrase"), REFUSED.values(), ids=REFUSED)
def test_refused(wrong, path, phrase):
    (problem,) = plugin_findings(wrong)
    assert (problem.path, problem.warning) == (path, False)
    assert phrase in problem.message


ACCEPTED = {
    "two plugins with their tasks": job({"ray": [], "mpi": ["--master=head"]}, task("head"), task("worker")),
    "the longest name": job({"svc": [], "ssh": []}, name="a" * 59),
    "a dotted name with no objects": job({"env": []}, name="a.b"),
    "a private key alone": job({"ssh": ["--ssh-private-key", PRIVATE_KEY]}),
    "many hosts in files only": job({"svc": ["--inject-hosts-env=false"]}, task(replicas=10_000)),
    "a malformed template, which has its own check": job({"svc": []}, task(containers=7, hostname=3)),
}


@pytest.mark.parametrize("right", ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(right):
    assert plugin_findings(right) == []


def test_a_refusal_never_repeats_a_key():
    problems = plugin_findings(job({"ssh": ["--ssh-privat-key", PRIVATE_KEY]}))
    assert len(problems) == 2
    assert PRIVATE_KEY.splitlines()[1][:8] not in str(problems)


WARNED = {
    "a flag that Volcano once had": (job({"ssh": ["--no-root"]}), "spec.plugins.ssh[0]", "ignored"),
    "an unknown flag": (job({"ssh": ["--port=2"]}), "spec.plugins.ssh[0]", "--ssh-port"),
    "an item that is no flag": (job({"svc": ["--inject-hosts-env", "false"]}), "spec.plugins.svc[1]", "'false'"),
    "a missing value": (job({"pytorch": ["--port"]}), "spec.plugins.pytorch[0]", "has no value"),
    "an empty task name": (job({"pytorch": ["--worker="]}), "spec.plugins.pytorch[0]", "give a value"),
    "a port out of range": (job({"ssh": ["--ssh-port=65536"]}), "spec.plugins.ssh[0]", "1 to 65535"),
    "a timeout with a unit": (job({"pytorch": ["--wait-master-timeout=5m"]}), "spec.plugins.pytorch[0]", "whole"),
    "a bad boolean": (job({"svc": ["--inject-hosts-env=no"]}), "spec.plugins.svc[0]", "true or false"),
    "no pytorch master": (job({"pytorch": ["--master=m"]}), "spec.plugins.pytorch", "RANK"),
    "a public key alone": (job({"ssh": ["--ssh-public-key=k"]}), "spec.plugins.ssh", "needs --ssh-private-key"),
    "a private key that is none": (job({"ssh": ["--ssh-private-key=k"]}), "spec.plugins.ssh", "not a PEM"),
    "a Service that starts with a digit": (job({"svc": []}, name="7b"), "metadata.name", "from 1.36"),
    "no mpi worker": (job({"mpi": []}), "spec.plugins.mpi", "MPI_HOST"),
    "no ray container": (job({"ray": ["--head=master"]}), "spec.plugins.ray", "--headContainer"),
}


@pytest.mark.parametrize(("doubtful", "path", "phrase"), WARNED.values(), ids=WARNED)
def test_what_volcano_runs_is_only_warned_of(doubtful, path, phrase):
    (problem,) = plugin_findings(doubtful)
    assert (problem.path, problem.warning) == (path, True)
    assert phrase in problem.message
