"""The cards of each member, which follow it as it moves, and what they count for in its queue."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from lahar_api.quantities import Amounts
from lahar_api.shared_gpus import CORES, MEMORY, RESOURCES, Assignment, CardRequest, Share, assignment_of, request_of
from lahar_scheduler.plugins.deviceshare.choosing import CardPolicy, choose, still_fits
from lahar_scheduler.plugins.deviceshare.inventory import Inventory
from lahar_scheduler.plugins.deviceshare.usage import Usage
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import NO_ROW, Gang, Member
from lahar_scheduler.state.pod_states import State
from lahar_scheduler.state.signatures import Signature


@dataclass(slots=True)
class Holding:
    request: CardRequest | None
    problem: str  # Why there is no request.
    assignment: Assignment = ()  # It counts only while the member has a row, and is kept so that a move can be undone.
    observed: bool = False  # The assignment is that of the bound pod, and does not change any more.
    sound: bool = False  # The assignment fitted when the member last moved.
    assigned_time: int = 0  # The time in its binding, if this process made that.
    posted: tuple[int, Assignment, State] | None = None


class Holdings:
    """The `DeviceTracker` of shared cards."""

    def __init__(self, cluster: Cluster, inventory: Inventory, usage: Usage) -> None:
        self._cluster, self._inventory, self._usage = cluster, inventory, usage
        self._requests: WeakKeyDictionary[Signature, tuple[CardRequest | None, str]] = WeakKeyDictionary()
        self.policy = CardPolicy.BINPACK
        self.of: dict[Member, Holding] = {}
        self.count_in: dict[Gang | None, int] = {}

    def serves(self, signature: Signature) -> bool:
        return not RESOURCES.isdisjoint(signature.requests)

    def put(self, member: Member) -> None:
        if (holding := self.of.get(member)) is None:
            if not self.serves(signature := member.signature.base):
                return
            if signature not in self._requests:
                self._requests[signature] = _request_of(signature)
            holding = self.of[member] = Holding(*self._requests[signature])
            self.count_in[member.gang] = self.count_in.get(member.gang, 0) + 1
        if member.pod.spec.node_name and not holding.observed:
            self._observe(member, holding)
        self.moved(member)

    def moved(self, member: Member) -> None:
        if (holding := self.of.get(member)) is None:
            return
        if holding.posted:
            self._usage.post(*holding.posted, -1)
            holding.posted = None
        if member.row != NO_ROW:
            if not (holding.observed or (member.state.bound and holding.assignment)):
                self._fit(member, holding)
            holding.posted = member.row, holding.assignment, member.state
            self._usage.post(*holding.posted, 1)
        self._charge(member, holding)

    def remove(self, member: Member) -> None:
        if self.of.pop(member, None):
            self.count_in[member.gang] -= 1
            if not self.count_in[member.gang]:
                del self.count_in[member.gang]

    def recharge_waiting(self) -> None:
        """The cluster has other kinds of card now, so a percentage may come to another amount."""
        for member, holding in self.of.items():
            if member.row == NO_ROW and member.gang:
                self._charge(member, holding)
                self._cluster.changes.requeue(member.gang)

    def _observe(self, member: Member, holding: Holding) -> None:
        """The annotation is read once: the device plugin has acted on it, however the pod is edited later."""
        changes, expected = self._cluster.changes, _shares(holding.assignment)
        try:
            holding.assignment = assignment_of(member.pod)
        except ValueError as error:
            holding.assignment = ()
            changes.notify(member.pod, "Malformed", f"the scheduler cannot tell which shared GPUs it has: {error}")
        holding.observed = True
        if member.row != NO_ROW and _shares(holding.assignment) != expected:
            self._cluster.assumed.suspect_row(member.row)
            changes.requeue_all()
            if member.gang:
                changes.requeue(member.gang)

    def _fit(self, member: Member, holding: Holding) -> None:
        """Keep the cards that were chosen while they fit, or else choose others. Those that are free now come first."""
        request, cards = holding.request, self._inventory.on(member.row)
        holding.sound = False
        if request is None:
            return
        for with_leaving in (True,) if member.state.occupies else (True, False):
            loads = self._usage.loads(member.row, with_leaving=with_leaving)
            if holding.assignment and still_fits(holding.assignment, cards, loads, request):
                holding.sound = True
            elif choice := choose(cards, loads, request, self.policy):
                holding.assignment, holding.sound = choice.assignment, True
            if holding.sound:
                return

    def _charge(self, member: Member, holding: Holding) -> None:
        """A pod's limits are for each of its cards, so it counts for more than the kubelet's sum of them."""
        if member.signature.spec.resource_claims:
            return  # Its charges are those of its claims.
        charges: Amounts = {}
        if holding.posted and (shares := _shares(holding.assignment)):
            charges = {MEMORY: sum(each.memory for each in shares), CORES: sum(each.cores for each in shares)}
        elif holding.request:
            charges = self._least(holding.request)
        asked = member.signature.base.requests
        self._cluster.pods.charge(member, {name: n for name, n in charges.items() if n > asked.get(name, 0)})

    def _least(self, request: CardRequest) -> Amounts:
        """Until its cards are known, a percentage is taken of the smallest card that the pod accepts."""
        kinds = [card for card in self._inventory.kinds if request.accepts_model(card.model)]
        return {
            MEMORY: sum(each.cards * min(map(each.memory_of, kinds), default=0) for each in request.containers),
            CORES: sum(each.cards * each.cores for each in request.containers),
        }


def _shares(assignment: Assignment) -> list[Share]:
    return [share for shares in assignment for share in shares]


def _request_of(signature: Signature) -> tuple[CardRequest | None, str]:
    if signature.spec.resource_claims:
        return None, "it has both resourceClaims and a shared GPU, which Lahar does not combine"
    try:
        request = request_of(signature.spec, signature.annotations)
    except ValueError as error:
        return None, str(error)
    return (request, "") if any(each.cards for each in request.containers) else (None, "no container asks for a card")
