"""All members, by key and by node, and the functions that move them through every sum."""

from collections import defaultdict
from collections.abc import Callable

from lahar_api.pod import Pod
from lahar_api.quantities import Amounts, add_to
from lahar_scheduler.state.devices import DeviceTracker
from lahar_scheduler.state.gangs import NO_ROW, Gang, Member, requests_of
from lahar_scheduler.state.neighbours import Neighbours
from lahar_scheduler.state.nodes import NodeTable
from lahar_scheduler.state.pod_states import ABSENT, BINDING, LEAVING, State
from lahar_scheduler.state.signatures import MetadataKeys, Signature, signature_key


class Pods:
    """It requeues no gang, as most moves are trials. Others change it through a `Transaction` or the `Cluster`."""

    def __init__(self, nodes: NodeTable, checkpoint: Callable[[], None]) -> None:
        self._nodes = nodes
        self._checkpoint = checkpoint
        self._signatures: dict[bytes, Signature] = {}
        self.metadata_keys = MetadataKeys()
        self.by_key: dict[str, Member] = {}  # Without the placeholders.
        self.on_row: dict[int, dict[Member, None]] = defaultdict(dict)
        self.leaving = 0
        self.steps = 0  # The work of all trials so far. A rule, port or claim costs about as much as the move itself.
        self.neighbours = Neighbours(nodes, checkpoint)
        # These are told when a member with claims comes to its row (1) or is about to leave it (-1).
        self.claim_trackers: list[Callable[[Member, int], None]] = []
        self.device_trackers: list[DeviceTracker] = []

    def signature_of(self, pod: Pod) -> Signature:
        key = signature_key(pod, self.metadata_keys)
        return self._signatures.get(key) or Signature(key, pod, self.metadata_keys)

    def add(self, member: Member, gang: Gang | None) -> None:
        """Take in a member, in state ABSENT."""
        signature = member.signature = self._signatures.setdefault(member.signature.base.key, member.signature.base)
        if not signature.users:
            signature.has_devices = any(each.serves(signature) for each in self.device_trackers)
            self.neighbours.add_signature(signature)
        signature.users += 1
        self.neighbours.add(member)
        if member.real:
            self.by_key[member.pod.key] = member
        if gang:
            member.gang = gang
            gang.members.add(member)
        for tracker in self.device_trackers if signature.has_devices else ():
            tracker.put(member)

    def update(self, member: Member, pod: Pod) -> None:
        """Take in a version of the member's pod that has the same signature."""
        member.pod = pod
        for tracker in self.device_trackers if member.signature.has_devices else ():
            tracker.put(member)

    def remove(self, member: Member) -> None:
        row = member.row
        self.move(member, ABSENT)
        signature = member.signature.base
        for tracker in self.device_trackers if signature.has_devices else ():
            tracker.remove(member)
        if member.real:
            del self.by_key[member.pod.key]
        if member.gang:
            member.gang.members.remove(member)
        self.neighbours.remove(member)
        signature.users -= 1
        if not signature.users:
            del self._signatures[signature.key]
            self.neighbours.remove_signature(signature)
        self.recycle(row)

    def recycle(self, row: int) -> None:
        """Give up the row if it has neither a node nor pods."""
        nodes = self._nodes
        unused = row != NO_ROW and nodes.objects[row] is None and not self.on_row[row]
        if unused and nodes.row_of.get(nodes.names[row]) == row:
            nodes.recycle(row)

    def move(self, member: Member, state: State, row: int = NO_ROW) -> None:
        """Change a member's state and node, and every sum that follows from them."""
        self._checkpoint()
        old, gang = member.state, member.gang
        if row != member.row and member.row != NO_ROW and row != NO_ROW:
            self.move(member, ABSENT)
            old = ABSENT
        signature, place = member.signature, max(row, member.row)
        stays, occupies, bound = state.stays - old.stays, state.occupies - old.occupies, state.bound - old.bound
        tallied = (stays or row != member.row) and self.neighbours.cares_about(member)

        self.steps += 1 + len(signature.rules) + len(signature.ports) + len(member.claims)
        if tallied and member.row != NO_ROW:
            self.neighbours.count(member, -1)
        if row != member.row:
            self._change_row(member, row)
        if gang:
            gang.members.set_state(member, state)
        else:
            member.state = state
        if tallied:
            self.neighbours.moved(member)
        if tallied and row != NO_ROW:
            self.neighbours.count(member, 1)

        leaves = (state is LEAVING) - (old is LEAVING)
        self.leaving += leaves
        if stays or occupies or bound or leaves:
            self._post(member, place, stays, occupies, bound, leaves)
        for tracker in self.device_trackers if signature.has_devices else ():
            tracker.moved(member)

    def bind(self, gang: Gang, members: list[Member]) -> None:
        """Move the gang's members from ASSUMED to BINDING. That changes only one sum, so it is posted once for all."""
        together = []
        for member in members:
            self._checkpoint()
            if member.signature.has_devices:  # Its trackers must be told, and may change its requests.
                self.move(member, BINDING, member.row)
            else:
                gang.members.set_state(member, BINDING)
                together.append(member)
        requests = requests_of(together)
        for usage in gang.usages:
            add_to(usage.bound, requests)

    def charge(self, member: Member, charges: Amounts) -> None:
        """Count the member's devices as requests for these amounts, on its node and in its queue, from now on."""
        if (signature := member.signature.charged(charges)) is member.signature:
            return
        state = member.state
        for sign, new in ((-1, member.signature), (1, signature)):
            member.signature = new
            if member.gang:
                member.gang.members.count(member, sign)
            parts = state.stays, state.occupies, state.bound, state is LEAVING
            self._post(member, member.row, *(sign * part for part in parts))

    def _post(self, member: Member, place: int, stays: int, occupies: int, bound: int, leaves: int) -> None:
        gang, requests = member.gang, member.signature.requests
        if stays or occupies:
            self._nodes.take(place, requests, future=stays, now=occupies)
        if gang and (stays or bound or leaves):
            for usage in gang.usages:
                if stays:
                    add_to(usage.allocated, requests, stays)
                if bound:
                    add_to(usage.bound, requests, bound)
                if leaves:
                    add_to(usage.leaving, requests, leaves)
            for track in gang.queue.trackers if stays and gang.queue else ():
                track(place, requests, stays)

    def _change_row(self, member: Member, row: int) -> None:
        trackers = self.claim_trackers if member.claims else ()
        if row == NO_ROW:
            del self.on_row[member.row][member]
            for track in trackers:
                track(member, -1)
        member.row = row
        if row != NO_ROW:
            self.on_row[row][member] = None
            for track in trackers:
                track(member, 1)
