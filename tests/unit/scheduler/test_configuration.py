"""Volcano's configuration file, read as a policy."""

from operator import attrgetter

import pytest

from lahar_scheduler.configuration import RECOMMENDED, SHIPPED, ConfigurationError, parse_configuration
from lahar_scheduler.framework.points import Packing
from lahar_scheduler.policy import Eviction
from lahar_scheduler.profiles import PROFILES
from lahar_scheduler.scheduler import Scheduler
from tests.e2e.support.objects import GPU, job, node, scheduler_conf, task
from tests.unit.scheduler.world import World


def plugin(name, arguments=None, **switches):
    return {"name": name, "arguments": arguments, **switches}


def with_plugins(*plugins, actions="enqueue, allocate"):
    return scheduler_conf(actions, plugins)


def read(text):
    policy = parse_configuration(text)
    assert policy.warnings == ()
    return policy


def hooks(text):
    return Scheduler(read(text)).handle.hooks


def asked(text, hook):
    """The names of the plugins that a hook calls, in order."""
    found = getattr(hooks(text), hook)
    methods = found if isinstance(found, list) else filter(None, [found])
    plugins = ((each[1] if isinstance(each, tuple) else each).__self__ for each in methods)
    return [each.name for each in plugins if not each.part_of]


def setting(text, field):
    """A field of the first plugin's settings."""
    config = read(text).plugins[0]
    return attrgetter(field)(config.settings) if field else config.settings


@pytest.mark.parametrize("text", [SHIPPED, RECOMMENDED])
def test_the_shipped_files_admit_and_share_but_never_evict(text):
    assert asked(text, "budgets") == ["proportion", "overcommit"]
    assert asked(text, "gang_order")[:3] == ["priority", "gang", "drf"]
    assert hooks(text).shares.name == "proportion"
    assert read(text).evictions == ()


HOOK_SWITCHES = [
    ("gang", "enableJobOrder", "gang_order"),
    ("priority", "enableJobOrder", "gang_order"),
    ("priority", "enableTaskOrder", "pod_order"),
    ("priority", "enablePreemptable", "preemption"),
    ("drf", "enableJobOrder", "gang_order"),
    ("drf", "enablePreemptable", "preemption"),
    ("sla", "enableJobOrder", "gang_order"),
    ("sla", "enableJobPipelined", "reservation_due"),
    ("overcommit", "enableJobEnqueued", "budgets"),
    ("resourcequota", "enableJobEnqueued", "refusal"),
    ("capacity", "enableJobEnqueued", "budgets"),
    ("capacity", "enableQueueOrder", "share"),
    ("proportion", "enabledAllocatable", "limits"),
    ("proportion", "enableReclaimable", "reclaim"),
    ("nodegroup", "enableNodeOrder", "node_scores"),
    ("predicates", "enablePredicate", "node_checks"),
    ("nodeorder", "enableNodeOrder", "node_scores"),
    ("task-topology", "enableTaskOrder", "pod_order"),
]


@pytest.mark.parametrize(("name", "switch", "hook"), HOOK_SWITCHES)
def test_a_hook_is_called_unless_its_switch_is_false(name, switch, hook):
    called = [asked(with_plugins(plugin(name, **given)), hook) for given in ({}, {switch: True}, {switch: False})]
    assert called == [[name], [name], []]


@pytest.mark.parametrize(
    ("name", "switch", "field"),
    [
        ("gang", "enableJobReady", "gangs"),
        ("gang", "enabledSubJobReady", "subgroups"),
        ("nodegroup", "enablePredicate", "filters"),
    ],
)
def test_a_setting_is_on_unless_its_switch_is_false(name, switch, field):
    values = [setting(with_plugins(plugin(name, **given)), field) for given in ({}, {switch: True}, {switch: False})]
    assert values == [True, True, False]


@pytest.mark.parametrize("name", ["capacity", "nodegroup"])
def test_hierarchy_is_off_unless_it_is_true(name):
    assert not setting(with_plugins(name), "hierarchical")
    assert setting(with_plugins(plugin(name, enableHierarchy=True)), "hierarchical")


def test_drf_orders_queues_only_with_a_hierarchy():
    assert asked(with_plugins("drf"), "queue_order") == []
    assert asked(with_plugins(plugin("drf", enableHierarchy=True)), "queue_order") == ["drf"]


FILTERS = "NodeAffinity TaintToleration NodePorts PodAffinity PodTopologySpread VolumeBinding VolumeZone"
SCORES = "leastrequested mostrequested balancedresource nodeaffinity podaffinity tainttoleration imagelocality"


@pytest.mark.parametrize("name", [*FILTERS.split(), "NodeVolumeLimits"])
def test_each_filter_can_be_switched_off(name):
    without = with_plugins(plugin("predicates", {f"predicate.{name}Enable": False}))
    assert setting(with_plugins("predicates"), "filters") - setting(without, "filters") == {name}


ARGUMENTS = [
    ("overcommit", {"overcommit-factor": 2}, "", 2),
    ("capacity", {"ancestorReclaimLevel": 2}, "ancestor_reclaim_level", 2),
    ("sla", {"sla-waiting-time": "1h2m3s"}, "waiting_seconds", 3723),
    ("nodegroup", {"strict": False}, "strict", False),
    ("nodegroup", {"enablePreferredOrder": True}, "ordered_preferences", True),
    ("predicates", {"volumebinding.bindTimeoutSeconds": 5}, "bind_timeout_seconds", 5),
    *(("nodeorder", {f"{name}.weight": 7}, name, 7) for name in [*SCORES.split(), "podtopologyspread"]),
    ("task-topology", {"task-topology.weight": 7}, "", 7),
    (
        "binpack",
        {"binpack.weight": 9, "binpack.cpu": 5, "binpack.resources": f"{GPU}, a/b", f"binpack.resources.{GPU}": 2},
        "",
        Packing(9, {"cpu": 5, "memory": 1, GPU: 2, "a/b": 1}),
    ),
    (
        "resource-strategy-fit",
        {"resourceStrategyFitWeight": 4, "resources": {GPU: {"type": "MostAllocated", "weight": 2}, "cpu": {}}},
        "strategy",
        Packing(4, {GPU: 2, "cpu": -1}),
    ),
    (
        "resource-strategy-fit",
        {"sra": {"enable": True, "resources": GPU, "weight": 3, "resourceWeight": {GPU: 2}}},
        "scarce",
        Packing(3, {GPU: 2}),
    ),
    (
        "resource-strategy-fit",
        {"proportional": {"enable": True, "resources": GPU, "resourceProportion": {f"{GPU}.cpu": 4}}},
        "kept_per_idle_unit",
        {GPU: {"cpu": 4000, "memory": 1e9}},
    ),
    ("network-topology-aware", {"weight": 5}, "packing.weight", 5),
    ("network-topology-aware", {"hypernode.binpack.normal-pod.fading": 0.5}, "fading", 0.5),
]


@pytest.mark.parametrize(("name", "arguments", "field", "value"), ARGUMENTS)
def test_an_argument_changes_its_field(name, arguments, field, value):
    assert setting(with_plugins(name), field) != value
    assert setting(with_plugins(plugin(name, arguments)), field) == value


def test_the_evicting_actions_keep_their_order_arguments_and_protections():
    protections = ["conformance", plugin("pdb", enableReclaimable=False), plugin("cdp", enablePreemptable=False)]
    text = scheduler_conf(
        "allocate, reclaim, gangpreempt, reclaim",
        ["priority", "capacity", *protections],
        configurations=[{"name": "gangpreempt", "arguments": {"maxDomains": 3, "allowWholeBundle": False}}],
    )
    assert read(text).evictions == (
        Eviction("reclaim", across_queues=True),
        Eviction("gangpreempt", across_queues=False, breaks_gangs=False, takes_whole_gangs=True, domains_compared=3),
    )
    found = hooks(text)
    asked = [each.protected_until + each.forbids for each in found.protections.values()]
    protecting = [{hook.__self__.name for hook in each} for each in asked]
    assert protecting == [{"conformance", "pdb"}, {"conformance", "cdp"}]


ELASTIC_PODS_PREEMPT = {
    "with priority alone": ([["priority"]], True),
    "not with its switch off": ([[plugin("priority", enableJobStarving=False)]], False),
    "not with gang beside it": ([["priority", "gang"]], False),
    "with priority above gang": ([["priority"], ["gang"]], True),
}


@pytest.mark.parametrize(("tiers", "preempt"), ELASTIC_PODS_PREEMPT.values(), ids=ELASTIC_PODS_PREEMPT)
def test_elastic_pods_preempt(tiers, preempt):
    assert hooks(scheduler_conf("allocate", *tiers)).preempts_for_elastic_pods is preempt


def test_sla_reserves_only_from_a_tier_above_gang():
    assert hooks(scheduler_conf("allocate", ["sla"], ["gang"])).patience
    assert hooks(scheduler_conf("allocate", ["sla", "gang"])).patience is None


def test_votes_and_consents_know_their_tiers():
    found = hooks(scheduler_conf("enqueue, allocate", ["sla", "capacity", "priority"], ["overcommit", "drf"]))
    tiers = {hook.__self__.name: tier for tier, hook in found.overrules + found.budgets + found.preemption}
    assert tiers["sla"] == tiers["capacity"] == tiers["priority"] < tiers["overcommit"] == tiers["drf"]


def test_jobs_are_ordered_as_the_file_is():
    assert asked(scheduler_conf("allocate", ["drf"], ["sla", "priority"]), "gang_order") == ["drf", "sla", "priority"]


def test_without_enqueue_there_is_no_vote():
    given = node("a", cpu=2), job("first", task("w", 2)), job("second", task("w", 2))
    phases = [
        World(*given, conf=with_plugins("gang", "overcommit", actions=actions)).run().phase("second")
        for actions in ("enqueue, allocate", "allocate")
    ]
    assert phases == ["Pending", "Inqueue"]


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


@pytest.mark.parametrize("name", PROFILES)
def test_a_file_can_name_a_profile(name):
    policy = parse_configuration(f"profile: {name}")
    assert policy == parse_configuration(PROFILES[name])
    assert not policy.warnings


@pytest.mark.parametrize(
    ("text", "said"), [("profile: gpu", "the profiles are gpu-cluster"), ("{profile: gpu-cluster, tiers: []}", "alone")]
)
def test_a_profile_that_is_unknown_or_changed_is_refused(text, said):
    with pytest.raises(ConfigurationError, match=said):
        parse_configuration(text)
