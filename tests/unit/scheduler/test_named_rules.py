"""A reason names the label, taint or term that keeps a pod off the nodes."""

import pytest

from tests.e2e.support.objects import job, node, task
from tests.unit.scheduler.world import World

PRODUCT, ZONE = "nvidia.com/gpu.product", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NEAREST = "(no node has that label; the nearest is"


def affinity(*terms):
    expressions = [[{"key": key, "operator": verb, "values": values} for key, verb, *values in term] for term in terms]
    selector = {"nodeSelectorTerms": [{"matchExpressions": each} for each in expressions]}
    return {"affinity": {"nodeAffinity": {REQUIRED: selector}}}


def term(kind, app, key):
    return {"affinity": {kind: {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}}}


def spread(key):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": "j"}}}]}


CASES = {
    "a mistyped value": ({"nodeSelector": {ZONE: "a", PRODUCT: "h100"}}, f"r {PRODUCT}=h100 {NEAREST} {PRODUCT}=H100)"),
    "a mistyped key": ({"nodeSelector": {"nvidia.com/gpu-product": "A100"}}, f"{NEAREST} {PRODUCT}=A100)"),
    "a key without its prefix": ({"nodeSelector": {"zone": "b"}}, f"zone=b {NEAREST} {ZONE}=b)"),
    "another key for the value": ({"nodeSelector": {"accelerator": "H100"}}, f"{NEAREST} {PRODUCT}=H100)"),
    "nothing is near": ({"nodeSelector": {"disk": "ssd"}}, "selector disk=ssd (no node has that label)"),
    "labels that no node has together": ({"nodeSelector": {ZONE: "a", PRODUCT: "H100"}}, f"{PRODUCT}=H100 or {ZONE}=a"),
    "a term of node affinity": (
        affinity([(ZONE, "Exists"), (PRODUCT, "In", "H200", "B200")]),
        f"selector {PRODUCT} in (H200, B200) {NEAREST} {PRODUCT}=H100)",
    ),
    "a term that excludes": (affinity([(ZONE, "NotIn", "a", "b")]), f"selector {ZONE} notin (a, b)"),
    "pod affinity": (term("podAffinity", "db", ZONE), f"affinity rules (pods with app=db, by {ZONE})"),
    "pod anti-affinity": (term("podAntiAffinity", "j", ZONE), f"anti-affinity rules (pods with app=j, by {ZONE})"),
    "a mistyped topology key": (spread("topology.kubernetes.io/zones"), f"zones {NEAREST} {ZONE})"),
}


@pytest.mark.parametrize(("spec", "words"), CASES.values(), ids=CASES)
def test_the_rule_is_named(spec, words):
    nodes = node("a", labels={PRODUCT: "A100", ZONE: "a"}), node("b", labels={PRODUCT: "H100", ZONE: "b"})
    world = World(*nodes, job("j", task("w", 3, pod=spec, labels={"app": "j"}))).run()
    assert words in world.waiting("j").message


def test_each_taint_is_named_as_kubectl_writes_it():
    team, gpu = {"key": "team", "value": "vision", "effect": "NoSchedule"}, {"key": "gpu", "effect": "NoExecute"}
    world = World(node("a", taints=[team]), node("b", taints=[gpu]), job("j", task("w"))).run()
    assert "2 had untolerated taint gpu:NoExecute or team=vision:NoSchedule" in world.waiting("j").message


def test_the_nearest_label_follows_the_nodes():
    world = World(
        node("a", labels={PRODUCT: "A100"}), job("j", task("w", pod={"nodeSelector": {PRODUCT: "H10"}}))
    ).run()
    assert world.run(node("b", labels={PRODUCT: "H100"})).wait(5).waiting("j").message.endswith(f"{PRODUCT}=H100)")
