"""The manual's steps with Helm, from an empty cluster. As in test_install.py, the containers run as processes."""

from manifests.render import helm_program
from tests.e2e.support.balancer import Balancer
from tests.e2e.support.endpoints import fetch
from tests.e2e.support.installation import NAMESPACE, service_listener, start_container
from tests.e2e.support.manual import example, lay_out_clone
from tests.e2e.support.objects import node
from tests.e2e.support.waiting import eventually

MONITORS = ("PodMonitor", "PrometheusRule")


def prometheus_crd(kind):
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return head | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def test_install_upgrade_monitor_and_uninstall(empty, tmp_path):
    cluster, clone = empty, lay_out_clone(tmp_path / "clone")

    def run(script):
        """There is no Docker here, so its commands are only printed. tests/deployed builds the Dockerfile."""
        prelude = 'REGISTRY=registry.invalid/ml; docker() { echo docker "$@"; }\n'
        return cluster.shell(prelude + script, clone, helm_program())

    cluster.sandbox.start_controller_manager("deployment,replicaset")
    cluster.sandbox.start_kube_scheduler()
    cluster.create(node("n"), *map(prometheus_crd, MONITORS))
    installing, kubectl, trying = example("operate/install.md").partition("kubectl ")
    said = run(installing)
    [container] = cluster.get("Deployment", "lahar-operator", NAMESPACE)["spec"]["template"]["spec"]["containers"]
    assert f"docker build --tag {container['image']} .\ndocker push {container['image']}\n" in said
    listener, flags = service_listener(cluster)
    with listener:
        Balancer(listener, [start_container(cluster, "webhooks", "lahar-webhooks", *flags)])
        start_container(cluster, "operator", "lahar-operator")
        for name in "lahar-webhooks", "lahar-operator":
            eventually(lambda name=name: fetch(cluster, "/readyz", name), name, equals=(200, "ok\n"), seconds=60)
        assert run(kubectl + trying).endswith("job.batch.volcano.sh/hello condition met\n")

        run(example("operate/install.md", "helm upgrade"))
        (clone / "monitoring.yaml").write_text(example("operate/monitoring.md"))
        run(example("operate/monitoring.md", "helm upgrade"))
        assert cluster.get("ConfigMap", "lahar", NAMESPACE)["data"]["scheduler.yaml"] == "profile: gpu-cluster\n"
        cluster.discover()
        for kind in MONITORS:
            assert cluster.get(kind, "lahar", NAMESPACE)["metadata"]["labels"]["release"] == "prometheus"
        assert len(cluster.items("ConfigMap", "grafana_dashboard", NAMESPACE)) == 1

        run(example("operate/install.md", "helm uninstall"))
    assert cluster.items("MutatingWebhookConfiguration") == cluster.items("ValidatingWebhookConfiguration") == []
    assert cluster.phase("hello") == "Completed"
