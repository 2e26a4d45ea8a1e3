"""The plugin's arguments, and which of its parts each hook runs."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lahar_api import shared_gpus
from lahar_api.podgroup import Wait
from lahar_api.shared_gpus import CardRequest, format_assignment
from lahar_scheduler.causes import Cause
from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Allocates, BatchScores, Filters, Scores
from lahar_scheduler.plan import Decision
from lahar_scheduler.plugins.deviceshare.choosing import CardPolicy
from lahar_scheduler.plugins.deviceshare.holdings import Holdings
from lahar_scheduler.plugins.deviceshare.inventory import Inventory
from lahar_scheduler.plugins.deviceshare.usage import Usage
from lahar_scheduler.plugins.deviceshare.wording import described
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member
from lahar_scheduler.state.nodes import CapacityByRow, Floats, Integers, Rows
from lahar_scheduler.state.signatures import MetadataKeys
from lahar_scheduler.state.transaction import Transaction

_ENABLE, _POLICY, _WEIGHT = "deviceshare.VGPUEnable", "deviceshare.SchedulePolicy", "deviceshare.ScheduleWeight"
_NODE_LOCK = "deviceshare.NodeLockEnable"
# Volcano's files often list these as false, which is no cause for a warning.
_OTHER_DEVICES = ("GPUSharingEnable", "GPUNumberEnable", "AscendMindClusterVNPUEnable", "AscendHAMiVNPUEnable")
_MOST_SECONDS_AHEAD = 24 * 3600  # Early versions of the device plugin mark a pod as served with a huge time.


class Settings(NamedTuple):
    enabled: bool
    policy: CardPolicy
    weight: float


class DeviceShare(Plugin[Settings], Filters, Scores, Allocates):
    name = "deviceshare"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._inventory = Inventory(cluster)
        self._usage = Usage(cluster.nodes, self._inventory)
        self._holdings = Holdings(cluster, self._inventory, self._usage)
        cluster.pods.device_trackers.append(self._holdings)

    @classmethod
    def read(cls, entry: PluginEntry) -> Settings:
        get, warn = entry.arguments.get, entry.arguments.warn
        for name in (f"deviceshare.{each}" for each in _OTHER_DEVICES):
            if get(name, False):
                warn(name, f"{name} is not implemented; Lahar shares GPUs only with {_ENABLE}")
        if get(_NODE_LOCK, False):
            warn(_NODE_LOCK, f"{_NODE_LOCK} has no effect; Lahar binds a node's pods in order, and locks no node")
        if not (enabled := get(_ENABLE, False)):
            warn(_ENABLE, f"it has no effect unless {_ENABLE} is true")
        if (policy := get(_POLICY, "") or CardPolicy.BINPACK) not in tuple(CardPolicy):
            warn(_POLICY, f"{_POLICY} is {policy!r} but must be binpack or spread; binpack is used")
            policy = CardPolicy.BINPACK
        return Settings(enabled, CardPolicy(policy), get(_WEIGHT, 10.0))

    def metadata_keys(self) -> MetadataKeys:
        return MetadataKeys(annotations=shared_gpus.REQUEST_ANNOTATIONS)

    def begin_cycle(self) -> None:
        self._holdings.policy = self.settings.policy if self.listed else CardPolicy.BINPACK
        kinds = self._inventory.kinds
        self._inventory.refresh()
        if self._inventory.kinds != kinds:
            self._holdings.recharge_waiting()

    def unsupported(self, member: Member) -> Check | None:
        """The device plugin would fail a pod that comes without cards. To other nodes these are plain resources."""
        if member not in self._holdings.of or self._is_enabled:
            return None
        refusal = "had shared GPUs, which the scheduler's configuration does not hand out"
        remedy = f"List the plugin {self.name}, with {_ENABLE} set to true."
        return Check(Cause.UNSUPPORTED, refusal, remedy, ~self._inventory.sharing)

    def ignored_annotations(self, gang: Gang, members: Sequence[Member]) -> list[str]:
        others = {each.signature for each in members if each not in self._holdings.of}
        keys = {key for each in others for key in each.annotations if key in shared_gpus.REQUEST_ANNOTATIONS}
        return [f"{key} is ignored on pods that ask for no {shared_gpus.NUMBER}" for key in sorted(keys)]

    def node_checks(self, member: Member) -> list[Check]:
        if not ((holding := self._holdings.of.get(member)) and self._is_enabled):
            return []
        if holding.request:
            return self._inventory.checks(holding.request, self.settings.policy)
        nowhere = np.zeros(self.cluster.nodes.size, np.bool_)
        return [Check(Cause.UNSUPPORTED, holding.problem, "Change what the pod asks for.", nowhere, about_the_pod=True)]

    def conflict_checks(self, member: Member, rows: Rows, with_leaving: bool) -> list[Check]:
        if not (request := self._request_of(member)):
            return []
        scores = self._usage.scores(request, self.settings.policy, rows, with_leaving=with_leaving)
        refusal = f"had too little free on single cards for {described(request)}"
        return [Check(Cause.DEVICES, refusal, "Wait for other pods to finish, or ask for less of a card.", scores >= 0)]

    def batch_scores(self, gang: Gang) -> BatchScores | None:
        return self if gang in self._holdings.count_in else None

    def score(self, member: Member, rows: Rows, capacity: Integers) -> Floats:
        if not (request := self._request_of(member)):
            return np.zeros(len(rows))
        return 100 * self.settings.weight * self._usage.scores(request, self.settings.policy, rows, with_leaving=True)

    def placed(self, member: Member) -> None:
        """The scores follow from the cards' use, which has moved with the member."""

    def reserve(self, transaction: Transaction, member: Member, row: int) -> None:
        """Forget the cards of an earlier trial. The member gets new ones as it moves to the row."""
        if holding := self._holdings.of.get(member):
            transaction.on_undo(partial(setattr, holding, "assignment", holding.assignment))
            holding.assignment = ()

    def also_kept(self, members: Sequence[Member]) -> CapacityByRow:
        """A plan names no cards, so it keeps all of a node's slots. A small pod could take the very card it needs."""
        rows = {member.row for member in members if member in self._holdings.of}
        column = self.cluster.nodes.column
        return {row: {shared_gpus.NUMBER: max(0, int(column(shared_gpus.NUMBER).future[row]))} for row in rows}

    def pre_bind(self, gang: Gang, assumed: AssumedPods, decisions: list[Decision]) -> Wait | None:
        """Cards that were chosen some time ago may have failed, or have been taken by a pod that others bound."""
        for member in assumed.members if gang in self._holdings.count_in else ():
            if self._request_of(member):
                self._holdings.moved(member)
                if not self._holdings.of[member].sound:
                    self.cluster.assumed.drop(gang, assumed)
                    return Wait(Cause.DEVICES, "has lost the cards that were chosen for it", "Wait: it is tried again.")
        return None

    def bind_annotations(self, member: Member) -> dict[str, str]:
        if not self._request_of(member):
            return {}
        holding = self._holdings.of[member]
        holding.assigned_time = self._next_assigned_time(member.row)
        cards = format_assignment(holding.assignment)
        return {
            shared_gpus.ASSIGNED: cards,
            shared_gpus.TO_ALLOCATE: cards,
            shared_gpus.ASSIGNED_NODE: self.cluster.nodes.names[member.row],
            shared_gpus.ASSIGNED_TIME: str(holding.assigned_time),
            shared_gpus.BIND_TIME: str(int(self.cluster.now)),
            shared_gpus.BIND_PHASE: shared_gpus.ALLOCATING,
        }

    def _next_assigned_time(self, row: int) -> int:
        """The kubelet does not tell the device plugin which pod it admits, so that takes the one with the oldest time.

        The times on a node must therefore rise with each bind, even within one second.
        """
        now, times = int(self.cluster.now), []
        for other in self.cluster.pods.on_row[row]:
            if (holding := self._holdings.of.get(other)) and other.pod.status.phase == "Pending":
                written = other.pod.metadata.annotations.get(shared_gpus.ASSIGNED_TIME, "") if holding.observed else ""
                times.append(int(written) if written.isdecimal() and len(written) <= 20 else holding.assigned_time)
        return max([now, *(each + 1 for each in times if each < now + _MOST_SECONDS_AHEAD)])

    def _request_of(self, member: Member) -> CardRequest | None:
        holding = self._holdings.of.get(member)
        return holding.request if holding and self._is_enabled else None

    @property
    def _is_enabled(self) -> bool:
        return self.is_on("enablePredicate") and self.settings.enabled
