"""The claims of each member, the devices that they hold, and whom these are charged to."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from lahar_api.devices import AllocationResult, ResourceClaim, ResourceClaimSpec, ResourceClaimTemplate
from lahar_api.meta import key_of
from lahar_api.pod import PodResourceClaim
from lahar_api.quantities import Amounts, sum_of
from lahar_scheduler.plugins.dynamic_resources.inventory import Inventory
from lahar_scheduler.plugins.dynamic_resources.needs import (
    Need,
    Positions,
    actual_charges,
    at_positions,
    has_alternatives,
    least_charges,
    need_of,
)
from lahar_scheduler.plugins.dynamic_resources.use import Use
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import NO_ROW, Gang, Member
from lahar_scheduler.state.pod_states import GATED, PENDING, State
from lahar_scheduler.state.signatures import Signature

Source = tuple[type, str]  # A claim or a template, by its model and its key.


class Choice(NamedTuple):
    """Devices that were picked for a claim. Until written, they count only while one of its users has a node."""

    allocation: AllocationResult
    inventory_version: int
    written: bool = False


@dataclass(eq=False, slots=True)
class Claim:
    """A ResourceClaim or, without `obj`, what stands for the one that a template is going to give a pod."""

    name: str
    need: Need = ()
    problem: str = ""  # Why no devices can be picked for it.
    obj: ResourceClaim | None = None
    since: float = 0.0
    choice: Choice | None = None
    # Thousands of pods may wait for one claim, so a move of one of them must not look at all the others.
    users: dict[Member, int] = field(default_factory=dict)  # With a number that rises as they come.
    by_gang: dict[Gang | None, dict[Member, None]] = field(default_factory=dict)
    placed: dict[Member, None] = field(default_factory=dict)  # The users that have a node.
    gone: set[str] = field(default_factory=set)  # The UIDs of pods in `reservedFor` that are known to have gone.
    releasing: bool = False  # A write that gives it up is under way.
    sought: bool = False  # A preemptor may have tried its pod between the write and the bind, and so in vain.
    # What follows from the above.
    held: AllocationResult | None = None
    stays: bool = False  # It will still hold its devices once the pods that are leaving have gone.
    charges: Amounts = field(default_factory=dict)
    payers: dict[Member, None] = field(default_factory=dict)

    @property
    def allocation(self) -> AllocationResult | None:
        """As its object has it."""
        return self.obj.status.allocation if self.obj else None

    @property
    def being_written(self) -> bool:
        return bool(self.choice and self.choice.written and not self.allocation)

    @property
    def is_written_in_vain(self) -> bool:
        return self.being_written and not self.placed

    @property
    def reserved_for(self) -> set[str]:
        return {each.uid for each in self.obj.status.reserved_for} if self.obj else set()

    def join(self, user: Member) -> None:
        self.users[user] = next(reversed(self.users.values()), 0) + 1
        self.by_gang.setdefault(user.gang, {})[user] = None
        self.follow(user)

    def follow(self, user: Member) -> None:
        if user.row == NO_ROW:
            self.placed.pop(user, None)
        else:
            self.placed[user] = None

    def leave(self, user: Member) -> None:
        del self.users[user], self.by_gang[user.gang][user]
        self.placed.pop(user, None)
        if not self.by_gang[user.gang]:
            del self.by_gang[user.gang]


class Claims:
    """The `DeviceTracker` of ResourceClaims."""

    def __init__(self, cluster: Cluster, inventory: Inventory) -> None:
        self._cluster, self._inventory = cluster, inventory
        self._templates: dict[str, ResourceClaimTemplate] = {}
        self._followers: dict[Source, dict[Member, None]] = defaultdict(dict)
        self._follows: dict[Member, list[Source]] = {}
        self._trying: tuple[Gang, Positions] | None = None
        self.by_key: dict[str, Claim] = {}
        self.of: dict[Member, list[Claim]] = {}
        self.of_gang: dict[Gang, dict[Member, None]] = {}
        self.now, self.future = Use(), Use()
        self.stranded: dict[Claim, None] = {}  # Those that may be reserved for a pod without a node.

    def put_template(self, template: ResourceClaimTemplate, *, exists: bool) -> None:
        self._templates.pop(template.key, None)
        if exists:
            self._templates[template.key] = template
        self._relink((ResourceClaimTemplate, template.key))

    def put_claim(self, obj: ResourceClaim, *, exists: bool) -> None:
        claim = self.by_key.get(obj.key)
        if claim and claim.obj and not (exists and claim.obj.metadata.uid == obj.metadata.uid):
            del self.by_key[obj.key]
            claim.obj = claim.choice = None
            self._relink((ResourceClaim, obj.key))
            self.settle(claim)
            self._cluster.changes.requeue_all()
        if not exists:
            return
        if (claim := self.by_key.get(obj.key)) is None:
            claim = self.by_key[obj.key] = _read(f"ResourceClaim {obj.metadata.name}", obj.spec)
        before, claim.obj, claim.releasing = claim.obj, obj, False
        claim.gone &= claim.reserved_for
        if before and (had := before.status).allocation:
            if had.allocation != claim.allocation:
                claim.choice = None
            if had.allocation != claim.allocation or any(x.uid not in claim.reserved_for for x in had.reserved_for):
                self._cluster.changes.requeue_all()
        self.settle(claim)
        if before is None:
            self._relink((ResourceClaim, obj.key))
        for gang in filter(None, claim.by_gang):
            self._cluster.changes.requeue(gang)

    def serves(self, signature: Signature) -> bool:
        return bool(signature.spec.resource_claims)

    def put(self, member: Member) -> None:
        if not self.serves(member.signature) or self._follows.get(member) == (sources := _sources(member)):
            return
        self._unfollow(member)
        self._follows[member] = sources
        for source in sources:
            self._followers[source][member] = None
        if member.gang:
            self.of_gang.setdefault(member.gang, {})[member] = None
        self._link(member)

    def moved(self, member: Member) -> None:
        for claim in self.of.get(member, ()):
            claim.follow(member)
            self.settle(claim)

    def remove(self, member: Member) -> None:
        self._unfollow(member)
        if member.gang and member in self.of_gang.get(member.gang, ()):
            del self.of_gang[member.gang][member]
            if not self.of_gang[member.gang]:
                del self.of_gang[member.gang]
        for claim in self.of.pop(member, ()):
            claim.leave(member)
            claim.gone |= claim.reserved_for & {member.pod.metadata.uid}
            self.settle(claim)

    def asked(self, claim: Claim, member: Member) -> Need:
        """Return what the member asks of the claim, in the alternative that its gang is being tried in."""
        if self._trying and self._trying[0] is member.gang and has_alternatives(claim.need):
            return at_positions(claim.need, self._trying[1])
        return claim.need

    @contextmanager
    def trying(self, gang: Gang, positions: Positions) -> Iterator[None]:
        """Within this, the gang's pods accept only those entries of their `firstAvailable`."""

        def set_to(trying: tuple[Gang, Positions] | None) -> None:
            self._trying = trying
            for member in self.of_gang[gang]:
                self._charge(member)

        set_to((gang, positions))
        try:
            yield
        finally:
            set_to(None)

    def settle(self, claim: Claim) -> None:
        """Bring the use of the devices, and the charges, in line with the claim and its users."""
        placed = sorted(claim.placed, key=claim.users.__getitem__)
        staying = [user for user in placed if user.state.stays]
        held = claim.allocation or (
            claim.choice.allocation if claim.choice and (placed or claim.choice.written) else None
        )
        stays = held is not None and (self._is_kept_without_a_node(claim) or bool(staying))
        changed = held is not claim.held and held != claim.held
        if changed or stays != claim.stays:
            self._post(claim, -1)
            claim.held, claim.stays = held, stays
            self._post(claim, 1)
        if changed:
            claim.charges = actual_charges(claim.need, held) if held else {}
        before, claim.payers = claim.payers, dict.fromkeys((staying or placed)[:1] or _first_of_each_gang(claim))
        for member in before | claim.payers:
            if (changed or (member in before) != (member in claim.payers)) and member in self.of:
                self._charge(member)

    def _is_kept_without_a_node(self, claim: Claim) -> bool:
        """Kubernetes frees a claim once the last of the pods that it is reserved for has ended."""
        if not (claim.allocation or claim.being_written):
            return False
        reserved, states = claim.reserved_for, self._states_of_consumers(claim)
        if any(state in (PENDING, GATED) for state in states.values()) or claim.is_written_in_vain:
            self.stranded[claim], claim.sought = None, True
            return True
        return not reserved or bool(reserved - states.keys() - claim.gone)

    def _states_of_consumers(self, claim: Claim) -> dict[str, State]:
        """Return by UID the states of the users that it is reserved for."""
        if not (obj := claim.obj):
            return {}
        pods, namespace = self._cluster.pods.by_key, obj.metadata.namespace
        named = ((each.uid, pods.get(key_of(namespace, each.name))) for each in obj.status.reserved_for)
        return {uid: user.state for uid, user in named if user and user in claim.users and user.pod.metadata.uid == uid}

    def _post(self, claim: Claim, sign: int) -> None:
        if claim.held:
            for use in (self.now, self.future) if claim.stays else (self.now,):
                use.post(claim.held, sign)
            for pool in {(each.driver, each.pool) for each in claim.held.devices.results}:
                self._inventory.note_use(pool)

    def _charge(self, member: Member) -> None:
        paid = (claim for claim in self.of[member] if member in claim.payers)
        charges = sum_of(claim.charges if claim.held else least_charges(self.asked(claim, member)) for claim in paid)
        self._cluster.pods.charge(member, charges)

    def _relink(self, source: Source) -> None:
        for member in list(self._followers.get(source, ())):
            self._link(member)

    def _link(self, member: Member) -> None:
        """Find the member's claims. One that has just been made takes over the devices of what stood for it."""
        found = (self._claim_for(member, entry) for entry in member.pod.spec.resource_claims)
        old, new = self.of.get(member, []), list(dict.fromkeys(filter(None, found)))
        self.of[member] = new
        for former, claim in zip(old, new, strict=False):
            if former.obj is None and former.need == claim.need and not (claim.users or claim.allocation):
                claim.choice, claim.since = former.choice, former.since
        for claim in old:
            claim.leave(member)
        for claim in new:
            claim.join(member)
        for claim in dict.fromkeys((*old, *new)):
            self.settle(claim)
        self._charge(member)
        if member.gang:
            self._cluster.changes.requeue(member.gang)

    def _claim_for(self, member: Member, entry: PodResourceClaim) -> Claim | None:
        pod = member.pod
        namespace, made = pod.metadata.namespace, pod.made_claims.get(entry.name)
        if name := entry.resource_claim_name:
            return self.by_key.get(key_of(namespace, name)) or _missing(f"ResourceClaim {name}")
        if made == "":
            return None  # Kubernetes has found that the pod needs none.
        claim = self.by_key.get(key_of(namespace, made)) if made else None
        if claim and claim.obj and claim.obj.metadata.controller_uid == pod.metadata.uid:
            return claim
        if not (name := entry.resource_claim_template_name):
            problem = "has neither resourceClaimName nor resourceClaimTemplateName"
            return Claim(entry.name, problem=f"entry {entry.name} of resourceClaims {problem}")
        if (template := self._templates.get(key_of(namespace, name))) is None:
            return _missing(f"ResourceClaimTemplate {name}")
        claim = _read(f"ResourceClaimTemplate {name}", template.spec.spec)
        claim.since = self._cluster.now
        return claim

    def _unfollow(self, member: Member) -> None:
        for source in self._follows.pop(member, ()):
            del self._followers[source][member]
            if not self._followers[source]:
                del self._followers[source]


def _sources(member: Member) -> list[Source]:
    pod = member.pod
    named: list[Source] = [(ResourceClaim, name) for name in pod.made_claims.values()]
    for entry in pod.spec.resource_claims:
        shared = entry.resource_claim_name
        named.append((ResourceClaim, shared) if shared else (ResourceClaimTemplate, entry.resource_claim_template_name))
    return list(dict.fromkeys((model, key_of(pod.metadata.namespace, name)) for model, name in named))


def _read(name: str, spec: ResourceClaimSpec) -> Claim:
    try:
        return Claim(name, need_of(spec.devices))
    except ValueError as error:
        return Claim(name, problem=f"in {name}, {error}")


def _missing(name: str) -> Claim:
    return Claim(name, problem=f"{name} does not exist")


def _first_of_each_gang(claim: Claim) -> Iterator[Member]:
    """Of those that wait. A shared claim counts once, so a placeholder for several pods cannot be charged with it."""
    for users in claim.by_gang.values():
        for user in users:
            if user.state in (PENDING, GATED) and (user.count == 1 or claim.obj is None):
                yield user
                break
