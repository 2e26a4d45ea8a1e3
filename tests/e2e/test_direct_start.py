"""Direct start against real admission. Its failures and races are in tests/unit/together."""

from tests.e2e.support.objects import job, node, task
from tests.e2e.support.waiting import eventually


def binds_sent(c):
    metrics = c.kubectl("get", "--raw", "/metrics").stdout.splitlines()
    binds = (each for each in metrics if each.startswith("apiserver_request_total") and '"binding"' in each)
    return sum(float(each.split()[-1]) for each in binds)


def test_pods_that_admission_completes_need_no_bind_unless_a_policy_checks_binds(cluster):
    c = cluster
    c.restart_lahar("--direct-start")
    limits = {"limits": [{"type": "Container", "defaultRequest": {"memory": "64Mi"}}]}
    c.create(
        node("n1"), node("n2"), {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": limits}
    )
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, "matchLabelKeys": ["volcano.sh/job-name"]}
    pod = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}

    def start(name):
        c.create(job(name, task("w", 2, pod=pod), minAvailable=2, plugins={"pytorch": ["--master=w"]}))
        c.expect_phase(name, "Running")

    start("first")  # It may not wait for its dry run.
    before = binds_sent(c)
    start("j")
    assert binds_sent(c) == before
    assert sorted(c.placed("j").values()) == ["n1", "n2"]
    assert c.pods("j")["j-w-0"]["metadata"]["annotations"]["lahar.sh/direct-start"] == "true"
    eventually(lambda: c.events("j-w-0", "Scheduled"), "the pod has its event")
    assert "unlike its dry run" not in c.log()

    binds = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    spec = {"matchConstraints": {"resourceRules": [binds]}, "validations": [{"expression": "true"}]}
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy"}
    c.create(kind | {"metadata": {"name": "binds"}, "spec": spec})
    eventually(lambda: "ValidatingAdmissionPolicy binds applies" in c.log(), "Lahar has seen the policy")
    start("checked")
    c.delete("ValidatingAdmissionPolicy", "binds")
    assert binds_sent(c) == before + 2
