"""HyperNodes, and the PodGroups that refer to their tiers."""

import pytest

from lahar_api.findings import judge
from lahar_api.hypernode import HyperNode
from lahar_api.podgroup import PodGroup
from lahar_webhooks.podgroups import pod_group_findings
from lahar_webhooks.topology import hyper_node_findings
from tests.e2e.support.objects import pod_group
from tests.unit.webhooks.expecting import expect

AT = "spec.members[0].selector"


def labels(operator, *values):
    return {"labelMatch": {"matchExpressions": [{"key": "rack", "operator": operator, "values": list(values)}]}}


MEMBERS = {
    "a node by name": ("Node", {"exactMatch": {"name": "n1"}}),
    "a HyperNode by name": ("HyperNode", {"exactMatch": {"name": "r1"}}),
    "a pattern": ("Node", {"regexMatch": {"pattern": r"^gpu-\d+$"}}),
    "labels": ("Node", labels("In", "a")),
    "no selector": ("Node", {}, (AT, "exactly one")),
    "two selectors": ("Node", {"exactMatch": {"name": "n1"}} | labels("Exists"), (AT, "exactly one")),
    "no name": ("Node", {"exactMatch": {}}, (f"{AT}.exactMatch.name", "required")),
    "a HyperNode by pattern": ("HyperNode", {"regexMatch": {"pattern": "r"}}, (AT, "use exactMatch", "warning")),
    "an empty pattern": ("Node", {"regexMatch": {}}, (f"{AT}.regexMatch.pattern", "empty")),
    "a pattern that is not RE2": (
        "Node",
        {"regexMatch": {"pattern": "a(?=b)"}},
        (f"{AT}.regexMatch.pattern", "member regexMatch pattern is invalid"),
    ),
    "an unknown operator": ("Node", labels("Gt", "1"), (f"{AT}.labelMatch.matchExpressions[0].operator", "'Gt'")),
    "In with no values": ("Node", labels("In"), (f"{AT}.labelMatch.matchExpressions[0].values", "needs")),
    "Exists with values": ("Node", labels("Exists", "a"), (f"{AT}.labelMatch.matchExpressions[0].values", "takes no")),
    "no labels": ("Node", {"labelMatch": {}}, (f"{AT}.labelMatch", "matches no node", "warning")),
}


def findings_for(*members):
    return judge({"metadata": {}, "spec": {"tier": 1, "members": members}}, HyperNode, hyper_node_findings)


@pytest.mark.parametrize("case", MEMBERS.values(), ids=MEMBERS)
def test_members(case):
    kind, selector, *wanted = case
    expect(findings_for({"type": kind, "selector": selector}), *wanted)


def test_no_members():
    expect(findings_for(), ("spec.members", "member must have at least one member"))


def test_pod_groups():
    both = {"highestTierAllowed": 1, "highestTierName": "rack"}
    expect(judge(pod_group("g", networkTopology={"highestTierAllowed": 1}), PodGroup, pod_group_findings))
    wrong = pod_group(
        "g",
        networkTopology=both,
        subGroupPolicy=[{"networkTopology": both}],
        minTaskMember={"w": -1},
        minResources={"cpu": "-1"},
    )
    expect(
        judge(wrong, PodGroup, pod_group_findings),
        ("spec.networkTopology", "must not specify 'highestTierAllowed' and 'highestTierName'"),
        ("spec.subGroupPolicy[0].networkTopology", "must not specify 'highestTierAllowed' and 'highestTierName'"),
        ("spec.minTaskMember[w]", "no minimum", "warning"),
        ("spec.minResources[cpu]", "no minimum", "warning"),
    )
