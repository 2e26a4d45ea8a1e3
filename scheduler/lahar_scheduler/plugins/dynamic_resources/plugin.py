"""The plugin's switch, and which of its parts each hook runs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np

from lahar_api import kinds
from lahar_api.devices import (
    SAME_DEVICES,
    DeviceClass,
    DeviceTaintRule,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
)
from lahar_api.meta import Object
from lahar_api.podgroup import Wait
from lahar_scheduler.causes import Cause
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Admits, Allocates, Filters
from lahar_scheduler.plan import Decision
from lahar_scheduler.plugins.dynamic_resources.allocator import Allocator, wants_same_devices
from lahar_scheduler.plugins.dynamic_resources.binder import Binder
from lahar_scheduler.plugins.dynamic_resources.claims import Choice, Claim, Claims
from lahar_scheduler.plugins.dynamic_resources.inventory import Inventory
from lahar_scheduler.plugins.dynamic_resources.needs import has_alternatives, positions_to_try
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member
from lahar_scheduler.state.nodes import Rows
from lahar_scheduler.state.transaction import Transaction

_SWITCH = "predicate.DynamicResourceAllocationEnable"


class DynamicResources(Plugin[bool], Admits, Filters, Allocates):
    """As in Volcano, it is on wherever `predicates` is, unless an argument of that turns it off."""

    name = "dynamicresources"
    part_of = "predicates"
    kinds = (
        kinds.DEVICE_CLASS,
        kinds.DEVICE_TAINT_RULE,
        kinds.RESOURCE_SLICE,
        kinds.RESOURCE_CLAIM_TEMPLATE,
        kinds.RESOURCE_CLAIM,
    )

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._inventory = Inventory(cluster)
        self._claims = Claims(cluster, self._inventory)
        self._allocator = Allocator(cluster, self._inventory, self._claims)
        self._binder = Binder(cluster, self._inventory, self._claims, self._allocator)
        cluster.pods.device_trackers.append(self._claims)

    @classmethod
    def read(cls, entry: PluginEntry) -> bool:
        return entry.arguments.get(_SWITCH, True)

    def observe(self, obj: Object, exists: bool) -> None:
        match obj:
            case ResourceClaim():
                self._claims.put_claim(obj, exists=exists)
                if exists:
                    self._binder.note(obj)
            case ResourceClaimTemplate():
                self._claims.put_template(obj, exists=exists)
            case ResourceSlice():
                self._inventory.put_slice(obj, exists=exists)
            case DeviceClass():
                self._inventory.put_class(obj, exists=exists)
            case DeviceTaintRule():
                self._inventory.put_rule(obj, exists=exists)

    def begin_cycle(self) -> None:
        self._inventory.refresh()

    def end_cycle(self) -> list[Decision]:
        return self._binder.tidy()

    def unsupported(self, member: Member) -> Check | None:
        if member not in self._claims.of or self._is_enabled:
            return None
        refusal = "it has resourceClaims, and the scheduler's configuration does not allocate them"
        remedy = f"List the plugin predicates, and do not set its {_SWITCH} to false."
        nowhere = np.zeros(self.cluster.nodes.size, np.bool_)
        return Check(Cause.UNSUPPORTED, refusal, remedy, nowhere, about_the_pod=True)

    def is_special(self, gang: Gang) -> bool:
        """Equal pods have equal claims, until some of these are allocated or fail to come."""
        members = self._claims.of_gang.get(gang, ())
        claims = ((member, claim) for member in members for claim in self._claims.of[member])
        unusual = (claim.held or (member.real and not (claim.obj and claim.need)) for member, claim in claims)
        return bool(members) and (wants_same_devices(gang) or any(unusual))

    def remark(self, gang: Gang) -> str:
        for device_class in self._inventory.classes.values():
            name = device_class.spec.extended_resource_name
            if gang.members.asked.get(name) and not self.cluster.nodes.total.get(name):
                return f"Lahar does not support the extendedResourceName of DeviceClass {device_class.key}: use a claim"
        return ""

    def ignored_annotations(self, gang: Gang, members: Sequence[Member]) -> list[str]:
        needs = (claim.need for member in self._claims.of_gang.get(gang, ()) for claim in self._claims.of[member])
        if wants_same_devices(gang) and not any(map(has_alternatives, needs)):
            return [f"{SAME_DEVICES} is ignored, as no claim of its pods lists options in firstAvailable"]
        return []

    def node_checks(self, member: Member) -> list[Check]:
        return self._allocator.node_checks(member) if member in self._claims.of and self._is_enabled else []

    def conflict_checks(self, member: Member, rows: Rows, with_leaving: bool) -> list[Check]:
        if member not in self._claims.of:
            return []
        use = self._claims.now if with_leaving else self._claims.future
        return list(self._allocator.conflict_checks(member, rows, use))

    def alternatives(self, gang: Gang) -> list[AbstractContextManager[None]]:
        """All its pods get the first entry of their `firstAvailable`, or else all the second, and so on."""
        waiting = (member for member in self._claims.of_gang.get(gang, ()) if member in gang.members.pending)
        needs = (claim.need for member in waiting for claim in self._claims.of[member] if not claim.held)
        # Other gangs can fall back on each pod's own choice.
        return [self._claims.trying(gang, each) for each in positions_to_try(needs, combined=wants_same_devices(gang))]

    def reserve(self, transaction: Transaction, member: Member, row: int) -> None:
        """The claims hold what is chosen here from the moment when the member moves to the row."""
        if not (claims := [claim for claim in self._claims.of.get(member, ()) if not claim.held]):
            return
        choose = partial(self._allocator.choose, member, claims, row, like=set())
        choices = choose(self._claims.now) or choose(self._claims.future)
        assert choices, "the row has passed the filters"
        for claim, choice in zip(claims, choices, strict=True):
            transaction.on_undo(partial(_restore, claim, claim.choice))
            claim.choice = choice

    def pre_bind(self, gang: Gang, assumed: AssumedPods, decisions: list[Decision]) -> Wait | None:
        return self._binder.bind(gang, assumed, decisions) if gang in self._claims.of_gang else None

    def tied(self, members: Sequence[Member]) -> set[Member]:
        open_claims = {each: [claim for claim in self._claims.of.get(each, ()) if not claim.held] for each in members}
        users = Counter(claim for claims in open_claims.values() for claim in claims)
        return {member for member, claims in open_claims.items() if any(users[claim] > 1 for claim in claims)}

    @property
    def _is_enabled(self) -> bool:
        return self.is_on("enablePredicate") and self.settings


def _restore(claim: Claim, choice: Choice | None) -> None:
    claim.choice = choice
