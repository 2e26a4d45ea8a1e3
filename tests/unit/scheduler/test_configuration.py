"""Volcano's configuration file, read as a policy."""

from operator import attrgetter

import pytest

from lahar_scheduler import policy
from lahar_scheduler.configuration import RECOMMENDED, SHIPPED, ConfigurationError, parse_configuration
from tests.e2e.support.objects import GPU, scheduler_conf

ALL = frozenset({"conformance", "pdb", "cdp"})


def plugin(name, arguments=None, **switches):
    return {"name": name, "arguments": arguments, **switches}


def with_plugins(*plugins, actions="enqueue, allocate"):
    return scheduler_conf(actions, plugins)


def read(text, field):
    parsed = parse_configuration(text)
    assert parsed.warnings == ()
    return attrgetter(field)(parsed)


@pytest.mark.parametrize("text", [SHIPPED, RECOMMENDED])
def test_the_shipped_files_admit_and_share_but_never_evict(text):
    assert read(text, "votes") == {"overcommit", "shares"}
    assert read(text, "job_order") == ("priority", "gang", "drf")
    assert read(text, "shares") == policy.Shares("proportion")
    assert read(text, "evictions") == ()


SWITCHES = [  # The plugin, its switch, the field, and its values with the switch on and off.
    ("gang", "enableJobReady", "gangs", True, False),
    ("gang", "enabledSubJobReady", "subgroups", True, False),
    ("gang", "enableJobOrder", "job_order", ("gang",), ()),
    ("priority", "enableJobOrder", "job_order", ("priority",), ()),
    ("priority", "enableTaskOrder", "pods_by_priority", True, False),
    ("priority", "enablePreemptable", "preemption.by_priority", True, False),
    ("priority", "enableJobStarving", "preemption.for_spares", True, False),
    ("drf", "enableJobOrder", "job_order", ("drf",), ()),
    ("drf", "enablePreemptable", "preemption.by_share", True, False),
    ("sla", "enableJobOrder", "job_order", ("sla",), ()),
    ("sla", "enableJobPipelined", "sla.keeps_room", True, False),
    ("overcommit", "enableJobEnqueued", "votes", {"overcommit"}, set()),
    ("resourcequota", "enableJobEnqueued", "votes", {"resourcequota"}, set()),
    ("capacity", "enableJobEnqueued", "votes", {"shares"}, set()),
    ("capacity", "enableQueueOrder", "shares.orders", True, False),
    ("proportion", "enabledAllocatable", "shares.limits", True, False),
    ("proportion", "enableReclaimable", "shares.reclaims", True, False),
    ("nodegroup", "enablePredicate", "node_groups.filters", True, False),
    ("nodegroup", "enableNodeOrder", "node_groups.scores", True, False),
    ("predicates", "enablePredicate", "filters.taints", True, False),
    ("nodeorder", "enableNodeOrder", "scores.taints", 3, 0),
    ("task-topology", "enableTaskOrder", "pods_by_bucket", True, False),
]


@pytest.mark.parametrize(("name", "switch", "field", "on", "off"), SWITCHES)
def test_a_switch_is_on_unless_it_is_false(name, switch, field, on, off):
    values = [read(with_plugins(plugin(name, **given)), field) for given in ({}, {switch: True}, {switch: False})]
    assert values == [on, on, off]


@pytest.mark.parametrize(
    ("name", "field"),
    [("capacity", "shares.hierarchical"), ("nodegroup", "node_groups.hierarchical"), ("drf", "drf_tree")],
)
def test_hierarchy_is_off_unless_it_is_true(name, field):
    assert not read(with_plugins(name), field)
    assert read(with_plugins(plugin(name, enableHierarchy=True)), field)


ARGUMENTS = [
    ("overcommit", {"overcommit-factor": 2}, "overcommit_factor", 2),
    ("capacity", {"ancestorReclaimLevel": 2}, "shares.ancestor_reclaim_level", 2),
    ("sla", {"sla-waiting-time": "1h2m3s"}, "sla.waiting_seconds", 3723),
    ("nodegroup", {"strict": False}, "node_groups.strict", False),
    ("nodegroup", {"enablePreferredOrder": True}, "node_groups.ordered_preferences", True),
    ("predicates", {"predicate.NodeAffinityEnable": False}, "filters.node_affinity", False),
    ("predicates", {"predicate.TaintTolerationEnable": False}, "filters.taints", False),
    ("predicates", {"predicate.NodePortsEnable": False}, "filters.ports", False),
    ("predicates", {"predicate.PodAffinityEnable": False}, "filters.pod_affinity", False),
    ("predicates", {"predicate.PodTopologySpreadEnable": False}, "filters.spread", False),
    ("predicates", {"predicate.VolumeBindingEnable": False}, "filters.volume_binding", False),
    ("predicates", {"predicate.VolumeZoneEnable": False}, "filters.volume_zone", False),
    ("predicates", {"predicate.NodeVolumeLimitsEnable": False}, "filters.volume_limits", False),
    ("predicates", {"volumebinding.bindTimeoutSeconds": 5}, "filters.volume_bind_seconds", 5),
    ("nodeorder", {"leastrequested.weight": 0}, "scores.least_requested", 0),
    ("nodeorder", {"mostrequested.weight": 7}, "scores.most_requested", 7),
    ("nodeorder", {"balancedresource.weight": 7}, "scores.balanced", 7),
    ("nodeorder", {"nodeaffinity.weight": 7}, "scores.node_affinity", 7),
    ("nodeorder", {"podaffinity.weight": 7}, "scores.pod_affinity", 7),
    ("nodeorder", {"tainttoleration.weight": 7}, "scores.taints", 7),
    ("nodeorder", {"imagelocality.weight": 7}, "scores.images", 7),
    ("nodeorder", {"podtopologyspread.weight": 7}, "scores.spread", 7),
    ("task-topology", {"task-topology.weight": 7}, "scores.task_topology", 7),
    (
        "binpack",
        {"binpack.weight": 9, "binpack.cpu": 5, "binpack.resources": f"{GPU}, a/b", f"binpack.resources.{GPU}": 2},
        "scores.binpack",
        policy.Packing(9, {"cpu": 5, "memory": 1, GPU: 2, "a/b": 1}),
    ),
    (
        "resource-strategy-fit",
        {"resourceStrategyFitWeight": 4, "resources": {GPU: {"type": "MostAllocated", "weight": 2}, "cpu": {}}},
        "scores.strategy_fit",
        policy.Packing(4, {GPU: 2, "cpu": -1}),
    ),
    (
        "resource-strategy-fit",
        {"sra": {"enable": True, "resources": GPU, "weight": 3, "resourceWeight": {GPU: 2}}},
        "scores.scarce",
        policy.Packing(3, {GPU: 2}),
    ),
    (
        "resource-strategy-fit",
        {"proportional": {"enable": True, "resources": GPU, "resourceProportion": {f"{GPU}.cpu": 4}}},
        "filters.kept_per_idle_unit",
        {GPU: {"cpu": 4000, "memory": 1e9}},
    ),
    ("network-topology-aware", {"weight": 5}, "scores.network.packing.weight", 5),
    ("network-topology-aware", {"hypernode.binpack.normal-pod.fading": 0.5}, "scores.network.fading", 0.5),
]


@pytest.mark.parametrize(("name", "arguments", "field", "value"), ARGUMENTS)
def test_an_argument_changes_its_field(name, arguments, field, value):
    assert read(with_plugins(name), field) != value
    assert read(with_plugins(plugin(name, arguments)), field) == value


def test_the_evicting_actions_keep_their_order_arguments_and_protections():
    protections = ["conformance", plugin("pdb", enableReclaimable=False), plugin("cdp", enablePreemptable=False)]
    text = scheduler_conf(
        "allocate, reclaim, gangpreempt, reclaim",
        ["priority", "capacity", *protections],
        configurations=[{"name": "gangpreempt", "arguments": {"maxDomains": 3, "allowWholeBundle": False}}],
    )
    assert read(text, "evictions") == (
        policy.Eviction("reclaim", True, ALL - {"pdb"}),
        policy.Eviction("gangpreempt", False, ALL - {"cdp"}, False, takes_whole_gangs=True, domains_compared=3),
    )


TIERS = {
    "priority and drf in one tier must agree": ([["priority", "drf"]], "preemption.needs_both", True),
    "in two, either is enough": ([["priority"], ["drf"]], "preemption.needs_both", False),
    "with gang beside priority, only the minimum preempts": ([["priority", "gang"]], "preemption.for_spares", False),
    "with priority above gang, spare pods do too": ([["priority"], ["gang"]], "preemption.for_spares", True),
    "sla overrules later tiers": ([["sla", "capacity"], ["overcommit"]], "sla.overrules", {"overcommit"}),
    "sla keeps room from above gang": ([["sla"], ["gang"]], "sla.keeps_room", True),
    "but not from beside it": ([["sla", "gang"]], "sla.keeps_room", False),
    "jobs are ordered as the file is": ([["drf"], ["sla", "priority"]], "job_order", ("drf", "sla", "priority")),
}


@pytest.mark.parametrize(("tiers", "field", "value"), TIERS.values(), ids=TIERS)
def test_tiers(tiers, field, value):
    assert read(scheduler_conf("enqueue, allocate", *tiers), field) == value


def test_without_enqueue_there_is_no_vote():
    assert read(with_plugins("overcommit", "capacity", actions="allocate"), "votes") == set()


WARNINGS = {
    "line 3: actions is given twice": "actions: allocate\ntiers: []\nactions: allocate\n",
    "line 5: name is given twice": "actions: allocate\ntiers:\n- plugins:\n  - name: gang\n    name: drf\n",
    "plugin tdm is not implemented": with_plugins("tdm"),
    "action shuffle is not implemented": "actions: allocate, shuffle",
    "metrics is not implemented": "{actions: allocate, metrics: {type: prometheus}}",
    "tires is not implemented and has no effect; did you mean tiers?": "{actions: allocate, tires: []}",
    "tier 1: plugin is not a key of a tier": "{actions: allocate, tiers: [{plugin: []}]}",
    "plugin gang is listed twice": with_plugins("gang", "gang"),
    "plugin gang: enableJobReddy is not a switch": with_plugins(plugin("gang", enableJobReddy=False)),
    "plugin proportion: enableAllocatable is not a switch": with_plugins(plugin("proportion", enableAllocatable=False)),
    "plugin proportion: enableHierarchy has no effect": with_plugins(plugin("proportion", enableHierarchy=True)),
    "plugin binpack: binpack.gpu is not implemented": with_plugins(plugin("binpack", {"binpack.gpu": 1})),
    "binpack.cpu is 'high' but must be a number": with_plugins(plugin("binpack", {"binpack.cpu": "high"})),
    "binpack.cpu is -1 but must be a number": with_plugins(plugin("binpack", {"binpack.cpu": -1})),
    "strict is 'no' but must be true or false": with_plugins(plugin("nodegroup", {"strict": "no"})),
    "overcommit-factor is 0.5, below 1": with_plugins(plugin("overcommit", {"overcommit-factor": 0.5})),
    "plugin sla: sla-waiting-time": with_plugins(plugin("sla", {"sla-waiting-time": "soon"})),
    "capacity is used": with_plugins("proportion", "capacity"),
    "action reclaim needs proportion": "actions: allocate, reclaim",
    "action preempt needs priority": "actions: allocate, preempt",
    "allocate is not among the actions": "actions: enqueue, backfill",
    "configurations: preempt is not among the actions": scheduler_conf(
        "allocate", configurations=[{"name": "preempt", "arguments": {"predicateErrorCacheEnable": True}}]
    ),
    "configurations: allocate is listed twice": scheduler_conf("allocate", configurations=[{"name": "allocate"}] * 2),
    "action allocate: argument is not a key": scheduler_conf(
        "allocate", configurations=[{"name": "allocate", "argument": {}}]
    ),
    "action preempt: enableTopologyAwarePreemption is not implemented": scheduler_conf(
        "allocate, preempt",
        ["priority"],
        configurations=[{"name": "preempt", "arguments": {"enableTopologyAwarePreemption": True}}],
    ),
}


@pytest.mark.parametrize(("words", "text"), WARNINGS.items(), ids=WARNINGS)
def test_what_has_no_effect_is_one_warning(words, text):
    [warning] = parse_configuration(text).warnings
    assert words in warning.message


PATHS = {
    "tiers[0].plugins[1]": with_plugins("gang", "gang"),
    "tiers[0].plugins[0].enableJobReddy": with_plugins(plugin("gang", enableJobReddy=False)),
    "tiers[0].plugins[0].arguments[binpack.cpu]": with_plugins(plugin("binpack", {"binpack.cpu": -1})),
    "tiers[0].plugins[0].arguments[sra][on]": with_plugins(plugin("resource-strategy-fit", {"sra": {"on": True}})),
    "tiers[1].plugin": "{actions: allocate, tiers: [{}, {plugin: []}]}",
    "configurations[1]": scheduler_conf("allocate", configurations=[{"name": "allocate"}] * 2),
    "actions": "actions: allocate, shuffle",
}


@pytest.mark.parametrize(("path", "text"), PATHS.items(), ids=PATHS)
def test_a_warning_knows_its_place(path, text):
    assert [warning.path for warning in parse_configuration(text).warnings] == [path]


REFUSED = {
    "holds 0 YAML documents": "# nothing\n",
    "holds 2 YAML documents": "actions: allocate\n---\nactions: backfill\n",
    r"near 'tiers:\n\t- plugins: []'": "actions: allocate\ntiers:\n\t- plugins: []\n",
    r"actions:\xa0allocate": "actions:\xa0allocate\ntiers: []\n",
    "line 1: not valid YAML": "```yaml\nactions: allocate\n```\n",
    "is not of type 'object'": "- allocate",
    "'actions' is a required property": "tiers: []",
    "action: is not a key of the file; did you mean actions?": "action: allocate",
    "this is a ConfigMap": "{apiVersion: v1, kind: ConfigMap, data: {volcano-scheduler.conf: 'actions: allocate'}}",
    "actions: none is listed": "actions: ' , '",
    "actions: 'alocate' is unknown": "actions: enqueue, alocate",
    "actions: ['allocate'] is not of type 'string'": "actions: [allocate]",
    "tiers[0].plugins[0]: 'name' is a required": "{actions: allocate, tiers: [{plugins: [{arguments: {}}]}]}",
    "enableJobOrder: 'false' is not of type": with_plugins(plugin("gang", enableJobOrder="false")),
    "a key of a plugin is not text": "{actions: allocate, tiers: [{plugins: [{name: gang, on: true}]}]}",
    "conflict in one tier": with_plugins("proportion", plugin("drf", enableHierarchy=True)),
    "nested too deeply": "actions: " + "[" * 100 + "]" * 100,
}


@pytest.mark.parametrize(("words", "text"), REFUSED.items(), ids=REFUSED)
def test_a_bad_file_is_refused_in_one_line(words, text):
    with pytest.raises(ConfigurationError) as refusal:
        parse_configuration(text)
    assert words in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert parse_configuration(SHIPPED.replace("\n", "\r\n").encode(encoding)) == parse_configuration(SHIPPED)
