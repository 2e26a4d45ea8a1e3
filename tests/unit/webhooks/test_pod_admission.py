import pytest

from lahar_api.keys import JDB_MAX_UNAVAILABLE, JDB_MIN_AVAILABLE, QUEUE_GATE
from lahar_api.meta import Object, ObjectMeta
from lahar_webhooks.pods.defaults import in_resource_group, with_queue_gate
from lahar_webhooks.pods.resource_groups import RESOURCE_GROUP, read_resource_groups
from lahar_webhooks.pods.rules import pod_findings
from tests.unit.webhooks.expecting import expect

CONF = """\
resourceGroups:
- object: {key: namespace, value: [research]}
  schedulerName: volcano
  labels: {pool: research}
  tolerations: [{key: research, operator: Exists}]
- object: {key: annotation, value: ["example.com/url: http://a"]}
  affinity: '{"nodeAffinity": {}}'
- resourceGroup: gpu
  labels: {pool: gpu}
  tolerations:
"""


@pytest.mark.parametrize(
    ("value", "phrase"),
    [
        *[(good, None) for good in ("1", "1%", "99%")],
        *[(bad, "must be a positive integer") for bad in ("0", "-1", "", "many", "1_0")],
        *[(bad, "percentage which between 1% ~ 99%") for bad in ("0%", "100%")],
    ],
)
def test_disruption_budgets(value, phrase):
    findings = pod_findings(Object(ObjectMeta(annotations={JDB_MAX_UNAVAILABLE: value})))
    expect(findings, *([(f"metadata.annotations[{JDB_MAX_UNAVAILABLE}]", phrase)] if phrase else []))


def test_the_two_budgets_exclude_each_other():
    findings = pod_findings(Object(ObjectMeta(annotations={JDB_MAX_UNAVAILABLE: "1", JDB_MIN_AVAILABLE: "1"})))
    expect(findings, ("metadata.annotations", "not allow configure multiple annotations"))


URL = ObjectMeta(annotations={"example.com/url": "http://a"})
GROUPS = {
    "no group matches": (ObjectMeta(namespace="other"), {}, {}),
    "by name": (ObjectMeta(annotations={RESOURCE_GROUP: "gpu"}), {}, {"nodeSelector": {"pool": "gpu"}}),
    "by annotation": (URL, {}, {"affinity": {"nodeAffinity": {}}}),
    "a pod's own affinity stays": (URL, {"affinity": {"podAffinity": {}}}, {"affinity": {"podAffinity": {}}}),
    "the first match wins, and merges": (
        ObjectMeta(namespace="research", annotations={RESOURCE_GROUP: "gpu"}),
        {"nodeSelector": {"pool": "own", "disk": "ssd"}, "tolerations": [{"key": "own"}], "schedulerName": "other"},
        {
            "nodeSelector": {"pool": "research", "disk": "ssd"},
            "tolerations": [{"key": "own"}, {"key": "research", "operator": "Exists"}],
            "schedulerName": "volcano",
        },
    ),
}


@pytest.mark.parametrize(("meta", "before", "after"), GROUPS.values(), ids=GROUPS)
def test_resource_groups(meta, before, after):
    groups = read_resource_groups(CONF.encode())
    assert in_resource_group(before, meta, groups) == in_resource_group(after, meta, groups) == after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert read_resource_groups(CONF.replace("\n", "\r\n").encode(encoding)) == read_resource_groups(CONF.encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("resourceGroups: [", "line 2"),
        ("resourceGroup: []", "unknown field `resourceGroup`"),
        ("resourceGroups: [{affinity: near}]", "affinity is not a JSON object"),
        ("resourceGroups: [{object: {key: label}}]", "'label'"),
    ],
)
def test_a_bad_file_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_resource_groups(text.encode())


def test_the_queue_gate_goes_once_on_pods_that_lahar_schedules():
    asking, ours = ObjectMeta(annotations={QUEUE_GATE: "true"}), {"schedulerName": "volcano"}
    gated = ours | {"schedulingGates": [{"name": QUEUE_GATE}]}
    assert with_queue_gate(ours, asking, ["volcano"]) == with_queue_gate(gated, asking, ["volcano"]) == gated
    assert with_queue_gate(ours | {"schedulingGates": None}, asking, ["volcano"]) == gated
    for spec, meta in ((ours, ObjectMeta()), ({"schedulerName": "other"}, asking), (ours | {"nodeName": "n"}, asking)):
        assert with_queue_gate(spec, meta, ["volcano"]) == spec
