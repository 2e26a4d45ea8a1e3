"""install.yaml on an empty cluster. Its containers run as processes, with their arguments and service accounts."""

import base64
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from cryptography import x509

from lahar_sandbox.api import Refused
from lahar_webhooks.certificates import issue_certificate
from tests.e2e.support.balancer import Balancer
from tests.e2e.support.commands import lahar
from tests.e2e.support.endpoints import fetch, metric
from tests.e2e.support.installation import FILE, NAMESPACE, secret_data, service_listener, start_container, start_part
from tests.e2e.support.manual import CHECKOUT, example
from tests.e2e.support.objects import job, node, queue, reservation, task
from tests.e2e.support.waiting import eventually

REPLICAS = ("lahar-webhooks-a", "lahar-webhooks-b")
SECRET = "lahar-webhooks-tls"


def expect_renewal_to_fail_no_request(cluster, balancer):
    def stored():
        return x509.load_pem_x509_certificate(
            base64.b64decode(cluster.get("Secret", SECRET, NAMESPACE)["data"]["tls.crt"])
        )

    def all_serve_a_new_one():
        for _ in REPLICAS:
            balancer.hang_up()
            assert cluster.create(queue("probe"), dryRun="All")["spec"]["parent"] == "root"
        served = {metric(cluster, "lahar_certificate_expiry_timestamp_seconds", name) for name in REPLICAS}
        return served == {stored().not_valid_after_utc.timestamp()} != {first.not_valid_after_utc.timestamp()}

    first = stored()
    hosts = [str(name.value) for name in first.extensions.get_extension_for_class(x509.SubjectAlternativeName).value]
    nearly_expired = issue_certificate(hosts, timedelta(minutes=5))
    cluster.patch("Secret", SECRET, {"data": secret_data(nearly_expired)}, NAMESPACE)
    eventually(all_serve_a_new_one, "both replicas serve the renewed certificate", seconds=40)
    assert stored().not_valid_after_utc > first.not_valid_after_utc


def expect_a_replica_to_stop_without_failing_a_request(cluster, balancer, ports):
    def admit():
        assert cluster.create(queue("probe"), dryRun="All")["spec"]["parent"] == "root"

    balancer.send_to(ports[0])
    balancer.hang_up()
    admit()
    balancer.send_to(ports[1])
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(cluster.sandbox.processes.stop, REPLICAS[0], signal.SIGTERM)
        while not stopping.done():
            admit()
    assert stopping.result() == 0


def expect_lease_to_have_its_own_priority_level(cluster):
    """The webhooks elect nobody, so it is the operator's requests that the API server counts here."""
    counter = 'dispatched_requests_total{flow_schema="lahar-leader-election",priority_level="leader-election"}'
    assert counter in cluster.kubectl("get", "--raw=/metrics").stdout


def expect_to_be_told_of_the_missing_crd(cluster):
    advice = "kubectl apply --server-side -f crds/reservations.lahar.sh.yaml"
    assert cluster.log().count(advice) == 1
    assert advice in lahar(cluster, "reservations").err
    assert advice in lahar(cluster, "reserve", "r", "--start=now", "--duration=1h", "--all-nodes").err
    assert cluster.lahar("snapshot").stdout.startswith('{"format":"lahar-snapshot"')


def test_install_renew_and_uninstall(empty):
    cluster, sandbox = empty, empty.sandbox
    assert cluster.kubectl("apply", f"--namespace={NAMESPACE}", "-f", FILE).stderr == ""  # Pod Security would warn.
    cluster.kubectl("delete", "crd", "reservations.lahar.sh")  # As after `helm upgrade` from a release without it.
    listener, flags = service_listener(cluster)
    with listener:
        ports = [start_container(cluster, "webhooks", name, *flags) for name in REPLICAS]
        balancer = Balancer(listener, ports)
        start_container(cluster, "operator", "lahar-operator", "--log-format=json")
        for name in (*REPLICAS, "lahar-operator"):
            eventually(lambda name=name: fetch(cluster, "/readyz", name), name, equals=(200, "ok\n"), seconds=60)
        eventually(lambda: cluster.queue_state("default"), "the default queue", equals="Open", seconds=40)
        cluster.create(node("n"), queue("research"), job("train", task("t", 2), queue="research", plugins={"ssh": []}))
        cluster.expect_placed("train", 2)

        expect_lease_to_have_its_own_priority_level(cluster)
        expect_to_be_told_of_the_missing_crd(cluster)

        # Applying it again, as an upgrade does, keeps what the webhooks have filled in.
        cluster.shell(f"REGISTRY=registry.invalid; {example('operate/install.md', 'sed ')}", CHECKOUT, namespace="")
        [container] = cluster.get("Deployment", "lahar-operator", NAMESPACE)["spec"]["template"]["spec"]["containers"]
        assert container["image"].startswith("registry.invalid/lahar:")
        with pytest.raises(Refused, match="unable to find job queue"):
            cluster.create(job("lost", task("t"), queue="nowhere"))
        expect_renewal_to_fail_no_request(cluster, balancer)
        cluster.kubectl("create", "-f", "-", stdin=[reservation("later", 3600, "1h", nodeCount=1)])
        nodes = "get", "reservation", "later", "--output=jsonpath={.status.nodes}"
        eventually(lambda: cluster.kubectl(*nodes).stdout, "the new CRD is found", equals='["n"]', seconds=30)

        expect_a_replica_to_stop_without_failing_a_request(cluster, balancer, ports)

        log = sandbox.processes.log("lahar-operator").read_text()
        told = [(line.get("object"), line.get("decision")) for line in map(json.loads, log.splitlines())]
        assert ("team/train", "Running") in told
        assert [decision for _, decision in told].count("Placed") == 1
        assert not any(text in cluster.log() for text in ("PRIVATE KEY", "Traceback", "forbidden"))

        pods = cluster.uids()
        ours = "--selector=app.kubernetes.io/name=lahar"
        cluster.kubectl("delete", f"--namespace={NAMESPACE}", "-f", FILE, ours, "--wait=false")
        assert [sandbox.processes.stop(name, signal.SIGTERM) for name in (REPLICAS[1], "lahar-operator")] == [0, 0]

    assert cluster.items("MutatingWebhookConfiguration") == cluster.items("ValidatingWebhookConfiguration") == []
    assert (cluster.phase("train"), cluster.uids()) == ("Running", pods)
    for kind in ("Queue", "PodGroup", "Job", "Secret"):
        assert cluster.items(kind)
        cluster.delete(kind)
        assert cluster.items(kind) == []


def test_a_given_secret_is_served_and_never_written(cluster):
    def expect_unready(cause):
        eventually(lambda: cause in fetch(cluster, "/readyz", "lahar-given")[1], f"/readyz says: {cause}")

    name, certificate = cluster.namespace, issue_certificate(["127.0.0.1"], timedelta(minutes=5))
    flags = "--only=webhooks", "--webhook-url=https://127.0.0.1:{port}", f"--certificate-secret={name}"
    start_part(cluster.sandbox, "lahar-given", "run", *flags)
    cluster.stop_lahar()
    expect_unready(f"the Secret default/{name} does not exist")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "default"}}
    cluster.create(secret | {"data": secret_data(issue_certificate(["elsewhere.invalid"]))})
    expect_unready("not valid for '127.0.0.1'")
    given = cluster.patch("Secret", name, {"data": secret_data(certificate)}, "default")
    eventually(lambda: fetch(cluster, "/readyz", "lahar-given")[0], "/readyz", equals=200)
    assert cluster.create(queue("probe"), dryRun="All")["spec"]["parent"] == "root"
    assert cluster.get("Secret", name, "default") == given
    cluster.delete("Secret", name, "default")
