"""What is written to claims: their devices before the pods are bound, and their release if the pods are not.

Nothing in the API stops two schedulers from giving one device to two claims. So a pod is bound only once the watch
shows its own allocation, and with that every earlier one, and Lahar is always the one that yields.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from lahar_api.devices import ResourceClaim
from lahar_api.pod import Pod
from lahar_api.podgroup import Wait
from lahar_scheduler.causes import Cause
from lahar_scheduler.plan import Decision, Evict, ReleaseDevices, ReserveDevices
from lahar_scheduler.plugins.dynamic_resources.allocator import CLAIM_MADE_WITHIN, Allocator
from lahar_scheduler.plugins.dynamic_resources.claims import Choice, Claim, Claims
from lahar_scheduler.plugins.dynamic_resources.inventory import Inventory
from lahar_scheduler.plugins.dynamic_resources.results import written_result
from lahar_scheduler.plugins.dynamic_resources.use import id_of
from lahar_scheduler.plugins.dynamic_resources.wording import names_of
from lahar_scheduler.shares.limits import capabilities
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member
from lahar_scheduler.state.pod_states import GATED, LEAVING, PENDING

WRITE_SHOWN_WITHIN = 30  # Seconds.
RACE_SECONDS = 60  # For so long after a bind, a second allocation of its devices is taken for a lost race.

_IT_IS_KEPT = "Wait: the devices are kept for this gang."
_LOST = Wait(Cause.DEVICES, "has lost the devices that were chosen for it", "Wait: others are being looked for.")


class _Asked(NamedTuple):
    """The last write to a claim. The pods of a task that depends on another come later, and need one of their own."""

    at: float
    uids: frozenset[str]


class Binder:
    def __init__(self, cluster: Cluster, inventory: Inventory, claims: Claims, allocator: Allocator) -> None:
        self._cluster, self._inventory, self._claims, self._allocator = cluster, inventory, claims, allocator
        self._asked: WeakKeyDictionary[AssumedPods, dict[Claim, _Asked]] = WeakKeyDictionary()
        self._foreign: dict[Claim, None] = {}  # Those that another scheduler has allocated since the last cycle.

    def note(self, obj: ResourceClaim) -> None:
        claim = self._claims.by_key[obj.key]
        if claim.allocation and not (claim.choice and claim.choice.written):
            self._foreign[claim] = None

    def bind(self, gang: Gang, assumed: AssumedPods, decisions: list[Decision]) -> Wait | None:
        """No claim is written until all have sound devices, and no pod is bound until all the writes show."""
        users: dict[Claim, list[Member]] = {}
        for member in assumed.members:
            for claim in self._claims.of.get(member, ()) if member.real else ():
                users.setdefault(claim, []).append(member)
        if not users:
            return None
        wait = (
            self._await_claims(gang, list(users))
            or self._confirm(gang, users)
            or self._write(gang, assumed, users, decisions)
        )
        if wait is _LOST:
            self._cluster.assumed.drop(gang, assumed)
        for claim in users if wait is None else ():
            if claim.sought:
                claim.sought = False
                self._cluster.changes.requeue_all()
        return wait

    def tidy(self) -> list[Decision]:
        decisions: list[Decision] = [each for claim in self._foreign for each in self._yield_to(claim)]
        for claim in [each for each in self._claims.stranded if each.is_written_in_vain]:
            self._set([claim], [None])  # If the write still succeeds, the claim is released then.
            self._cluster.changes.requeue_all()
        decisions += filter(None, map(self._release, self._claims.stranded))
        self._foreign.clear()
        self._claims.stranded.clear()
        return decisions

    def _await_claims(self, gang: Gang, claims: list[Claim]) -> Wait | None:
        if any(each.releasing or (each.obj.metadata.deleting if each.obj else each.problem) for each in claims):
            return _LOST
        if not (unmade := [claim for claim in claims if claim.obj is None]):
            return None
        deadline = min(claim.since for claim in unmade) + CLAIM_MADE_WITHIN
        if self._cluster.now >= deadline:
            return _LOST
        self._cluster.changes.requeue_at(gang, deadline)
        message = f"has its devices, and waits for kube-controller-manager to make claims from {unmade[0].name}"
        return Wait(Cause.DEVICES, message, "See the events of the pods.")

    def _confirm(self, gang: Gang, users: dict[Claim, list[Member]]) -> Wait | None:
        """Devices that were chosen some time ago may be gone or taken, or their last users may not have left."""
        claims, allocator = self._claims, self._allocator
        for member in dict.fromkeys(members[0] for claim, members in users.items() if self._needs_others(claim)):
            if not self._choose_again(member):
                return _LOST
        if not all(allocator.reaches(claim, member.row) for claim, members in users.items() for member in members):
            return _LOST
        passed = {limit.resource for limit in capabilities(gang.queue) if limit.left < 0} if gang.queue else set()
        if passed and any(_is_open(claim) and not passed.isdisjoint(claim.charges) for claim in users):
            return _LOST  # "All" has come to mean more.
        if busy := [claim for claim in users if allocator.is_contested(claim, claims.now)]:
            if any(allocator.is_contested(claim, claims.future) for claim in busy):
                return _LOST
            message = f"has the devices for {names_of(busy)} once the claims of pods that have ended are released"
            return Wait(Cause.VICTIMS_LEAVING, message, _IT_IS_KEPT)
        return None

    def _needs_others(self, claim: Claim) -> bool:
        if not _is_open(claim):
            return False
        outdated = claim.choice is None or claim.choice.inventory_version != self._inventory.version
        return outdated or self._allocator.is_contested(claim, self._claims.now)

    def _choose_again(self, member: Member) -> bool:
        claims = [claim for claim in self._claims.of[member] if _is_open(claim)]
        like = {each.request for claim in claims if claim.held for each in claim.held.devices.results}
        self._set(claims, [None] * len(claims))
        for use in (self._claims.now, self._claims.future):
            if not any(claim.problem for claim in claims) and (
                choices := self._allocator.choose(member, claims, member.row, use, like)
            ):
                self._set(claims, [*choices])
                return True
        return False

    def _set(self, claims: list[Claim], choices: list[Choice | None]) -> None:
        for claim, choice in zip(claims, choices, strict=True):
            claim.choice = choice
            self._claims.settle(claim)

    def _write(
        self, gang: Gang, assumed: AssumedPods, users: dict[Claim, list[Member]], decisions: list[Decision]
    ) -> Wait | None:
        now, unwritten, asked = self._cluster.now, [], self._asked.setdefault(assumed, {})
        for claim, members in users.items():
            reserved = claim.reserved_for
            if not (pods := tuple(each.pod for each in members if each.pod.metadata.uid not in reserved)):
                continue
            unwritten.append(claim)
            uids = frozenset(pod.metadata.uid for pod in pods)
            if claim not in asked or uids.isdisjoint(asked[claim].uids):
                asked[claim] = _Asked(now, uids)
                decisions.append(self._reservation(claim, pods))
        if not unwritten:
            return None
        if now >= (deadline := min(asked[claim].at for claim in unwritten) + WRITE_SHOWN_WITHIN):
            return _LOST
        self._cluster.changes.requeue_at(gang, deadline)
        return Wait(Cause.DEVICES, f"has its devices, which are being written to {names_of(unwritten)}", _IT_IS_KEPT)

    def _reservation(self, claim: Claim, pods: tuple[Pod, ...]) -> ReserveDevices:
        assert claim.obj
        if claim.allocation:
            return ReserveDevices(claim.obj, pods, None)
        assert claim.choice
        claim.choice = claim.choice._replace(written=True)
        allocation = written_result(claim.choice.allocation, claim.obj, claim.need, self._inventory.classes)
        return ReserveDevices(claim.obj, pods, allocation)

    def _release(self, claim: Claim) -> ReleaseDevices | None:
        """A pod that ends a cycle without a node keeps no devices, whichever process gave them to it."""
        waiting = claim.reserved_for & {each.pod.metadata.uid for each in claim.users if each.state in (PENDING, GATED)}
        if claim.releasing or not (waiting and claim.obj):
            return None
        claim.releasing = True
        return ReleaseDevices(
            claim.obj, tuple(each for each in claim.obj.status.reserved_for if each.uid not in waiting)
        )

    def _yield_to(self, theirs: Claim) -> list[Evict]:
        """The other scheduler wrote after Lahar's last look, and it does not look again."""
        cluster, evictions = self._cluster, []
        if not (theirs.held and theirs.stays):
            return []
        twice = set(self._claims.future.overbooked(theirs.held, self._inventory.device))
        for claim in self._claims.by_key.values() if twice else ():
            ours = claim.held.devices.results if claim.held and claim.choice and claim.choice.written else ()
            lost = next((each for each in ours if not each.admin_access and id_of(each) in twice), None)
            for member in claim.users if lost else ():
                recent = member.state.bound and member.state.stays and cluster.now < member.bound_at + RACE_SECONDS
                if lost and recent and member.gang and member.gang.group:
                    cluster.set_state(member, LEAVING, cluster.nodes.names[member.row])
                    why = f"another scheduler has given device {lost.device} of pool {lost.pool} to another claim too"
                    evictions.append(Evict(member.pod, member.gang.group, "allocate", why))
        return evictions


def _is_open(claim: Claim) -> bool:
    """Whether its devices can still be changed."""
    return not (claim.allocation or (claim.choice and claim.choice.written))
