"""Random configuration files. The invariants read what was drawn, and not what the scheduler made of it."""

from dataclasses import dataclass
from functools import cached_property

import yaml

from lahar_scheduler.profiles import GPU_CLUSTER
from tests.e2e.support.objects import GPU, scheduler_conf

EVICTING = [
    *([], [], ["preempt"], ["reclaim"], ["gangpreempt"], ["gangreclaim", "preempt"]),
    *[["reclaim", "preempt"], ["preempt", "reclaim"], ["gangreclaim", "gangpreempt"]] * 4,
]


@dataclass(frozen=True)
class Configuration:
    actions: list
    tiers: list
    action_arguments: list

    @cached_property
    def text(self):
        return scheduler_conf(", ".join(self.actions), *self.tiers, configurations=self.action_arguments)

    def plugin(self, name, switch=None):
        """Return the plugin's entry, unless it is not listed or has this switch off."""
        listed = (each for tier in self.tiers for each in tier if each["name"] == name)
        return next((each for each in listed if each.get(switch, True)), None)

    def has_any(self, *names):
        return any(map(self.plugin, names))

    @property
    def reclaims_gangs(self):
        whole = all(
            each["arguments"].get("allowWholeBundle", True)
            for each in self.action_arguments
            if each["name"] == "gangreclaim"
        )
        plugin = self.plugin("capacity", "enableReclaimable") or self.plugin("proportion", "enableReclaimable")
        return bool(plugin) and ("reclaim" in self.actions or ("gangreclaim" in self.actions and whole))

    @property
    def protects_only_deserved(self):
        return (self.plugin("capacity") or {}).get("arguments", {}).get("protectOnlyDeserved", False)


def profile():
    file = yaml.safe_load(GPU_CLUSTER)
    actions = [name.strip() for name in file["actions"].split(",")]
    return Configuration(actions, [tier["plugins"] for tier in file["tiers"]], file.get("configurations", []))


def random_configuration(rng, *, places_all=False):
    """With `places_all`, it has the actions that every kind of pod needs to start."""

    def sometimes(chance, *values):
        return list(values) if rng.random() < chance else []

    def plugin(name, *switches, **fields):
        return {"name": name} | {switch: False for switch in switches if rng.random() < 0.1} | fields

    def either(**choices):
        return {name: rng.choice(values) for name, values in choices.items()}

    protecting = "enablePreemptable", "enableReclaimable"
    sharing = "enableQueueOrder", "enableReclaimable", "enableJobEnqueued", "enabledAllocatable"
    drf = plugin("drf", "enableJobOrder", enablePreemptable=rng.random() < 0.3)
    tree = plugin("capacity", *sharing, enableHierarchy=True, arguments=either(ancestorReclaimLevel=[0, 1, 2]))
    proportion, flat = plugin("proportion", *sharing), plugin("capacity", *sharing)
    shares = rng.choice(
        [[drf, proportion], [proportion], [drf, flat], [drf, tree], [tree], [drf | {"enableHierarchy": True}], []]
    )
    sla = sometimes(0.2, plugin("sla", arguments={"sla-waiting-time": rng.choice(["30s", "15m"])}))
    priority = sometimes(0.95, plugin("priority", "enableJobOrder", "enableTaskOrder"))
    guards = [
        *sometimes(0.95, plugin("gang", "enablePreemptable", "enableJobOrder")),
        *sometimes(0.7, plugin("conformance", *protecting)),
        *sometimes(0.7, plugin("pdb", *protecting)),
        *sometimes(0.4, plugin("cdp", *protecting)),
    ]
    first = rng.choice([[priority + guards + sla]] * 2 + [[priority + sla, guards], [sla, priority + guards]])

    times = either(**{"reservation.after": ["0s", "1m", "10m"], "reservation.patience": ["10m", "1h"]})
    strategy = {"resources": {GPU: {"type": "MostAllocated"}, "cpu": {"type": "LeastAllocated"}}}
    strategy["sra"] = {"enable": rng.random() < 0.5, "resources": GPU}
    rest = [
        *shares,
        *sometimes(0.9, plugin("predicates")),
        *sometimes(0.6, plugin("nodeorder")),
        *sometimes(0.5, plugin("binpack", arguments={"binpack.resources": GPU})),
        *sometimes(0.4, plugin("overcommit", arguments={"overcommit-factor": rng.choice([1.0, 1.2, 2.0])})),
        *sometimes(0.5, plugin("reservation", "enableJobOrder", arguments=times)),
        *sometimes(0.4, plugin("network-topology-aware")),
        *sometimes(0.2, plugin("past-use", arguments={"past-use.half-life": "1h"})),
        *sometimes(0.2, plugin("resourcequota")),
        *sometimes(0.2, plugin("task-topology")),
        *sometimes(0.2, plugin("resource-strategy-fit", arguments=strategy)),
        *sometimes(0.1, plugin("nodegroup", arguments={"strict": False})),
    ]
    rng.shuffle(rest)

    evicting = rng.choice(EVICTING)
    actions = [
        *sometimes(0.9, "enqueue"),
        *sometimes(1 if places_all else 0.97, "allocate"),
        *sometimes(1 if places_all else 0.9, "backfill"),
        *evicting,
        *sometimes(0.05, "shuffle"),
    ]
    arguments = [
        {"name": action, "arguments": either(allowWholeBundle=[True, True, False], maxDomains=[1, 8])}
        for action in evicting
        if action.startswith("gang")
    ]
    return Configuration(actions or ["enqueue"], [tier for tier in (*first, rest) if tier], arguments)
