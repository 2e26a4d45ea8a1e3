"""Carries out the scheduler's steps."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import assert_never
from weakref import WeakValueDictionary

from lahar_api.kinds import HYPER_NODE, POD, POD_GROUP, QUEUE, RESERVATION, RESOURCE_CLAIM, Kind
from lahar_api.meta import Object
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_kube.changes import BindPod, Change, ConfirmAlive, Event
from lahar_kube.lanes import Lane
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator import journal
from lahar_operator.scheduling import writes
from lahar_operator.scheduling.backlog import Backlog
from lahar_operator.scheduling.direct_start import DirectStarter
from lahar_operator.scheduling.rereading import read_afresh
from lahar_operator.status_delay import Lag, status_delay
from lahar_scheduler import plan
from lahar_scheduler.direct_start import PROPOSED

log = logging.getLogger(__name__)

PLUGIN_LOG_SECONDS = 10
EVICTIONS_AT_ONCE = 256  # For one gang. Beginning 20,000 together would hold the event loop for over a second.


@dataclass(slots=True)
class _Moves:
    """The decisions of one step that take or free capacity."""

    claims: list[plan.BindClaim] = field(default_factory=list)
    devices: list[plan.ReserveDevices] = field(default_factory=list)
    binds: list[plan.Bind] = field(default_factory=list)
    nominations: list[plan.Nominate] = field(default_factory=list)
    records: list[plan.RecordMove] = field(default_factory=list)
    evictions: list[plan.Evict] = field(default_factory=list)


class Applier:
    def __init__(
        self,
        store: Store,
        writer: Writer,
        kinds: Iterable[Kind[Object]],
        refused: Callable[[Pod, str, bool], None],
        direct: DirectStarter | None = None,
    ) -> None:
        self._store = store
        self._writer = writer
        # By node: the task that sends the last of the binds whose order matters.
        self._last_binds: WeakValueDictionary[str, asyncio.Task[None]] = WeakValueDictionary()
        self._kinds = {kind.model: kind for kind in kinds}
        self._refused = refused
        self._direct = direct
        delay = status_delay(Lag.REPORT)
        self._plugin_logged_at: dict[str, float] = {}
        self._groups = Backlog(
            store,
            writer,
            POD_GROUP,
            self._report_group,
            Lane.REPORTS,
            delay=delay,
            on_written=lambda group: store.settle(POD_GROUP, group),
        )
        self._queues = Backlog(store, writer, QUEUE, writes.report_queue, Lane.REPORTS, delay=delay)
        self._domains = Backlog(store, writer, HYPER_NODE, writes.report_hyper_node, Lane.REPORTS, delay=delay)
        # Not a mere report: it is how a restarted scheduler finds the same nodes.
        self._reservations = Backlog(store, writer, RESERVATION, writes.report_reservation, Lane.NORMAL)
        self._marks = Backlog(store, writer, POD, self._mark, Lane.REPORTS)
        self._gates = Backlog(store, writer, POD, writes.lift_gate, Lane.NORMAL)
        self._releases = Backlog(store, writer, POD_GROUP, writes.release, Lane.URGENT)
        self._devices = Backlog(store, writer, RESOURCE_CLAIM, writes.release_devices, Lane.URGENT)
        self.backlogs = (
            self._groups,
            self._queues,
            self._domains,
            self._reservations,
            self._marks,
            self._gates,
            self._releases,
            self._devices,
        )

    def apply(self, step: Iterable[plan.Decision], tasks: asyncio.TaskGroup) -> None:
        """Return at once. Binds and evictions go on in `tasks`."""
        moves = _Moves()
        for decision in step:
            match decision:
                case plan.Bind():
                    self._marks.withdraw(decision.pod)
                    moves.binds.append(decision)
                case plan.Start():
                    assert self._direct
                    tasks.create_task(self._direct.carry_out(decision))
                case plan.BindClaim():
                    moves.claims.append(decision)
                case plan.ReserveDevices():
                    moves.devices.append(decision)
                case plan.ReleaseDevices():
                    self._devices.put(decision.claim, decision)
                case plan.Nominate():
                    moves.nominations.append(decision)
                case plan.RecordMove():
                    moves.records.append(decision)
                case plan.Evict():
                    moves.evictions.append(decision)
                case plan.Release():
                    journal.tell(POD_GROUP, decision.group.key, "Released", decision.message)
                    self._releases.put(decision.group, decision)
                case plan.LiftGate():
                    self._gates.put(decision.pod, decision)
                case plan.MarkUnschedulable():
                    self._marks.put(decision.pod, decision)
                case plan.ReportGroup():
                    self._groups.put(decision.group, decision)
                    self._show_admission(decision)
                case plan.ReportQueue():
                    self._queues.put(decision.queue, decision)
                case plan.ReportHyperNode():
                    self._domains.put(decision.hyper_node, decision)
                case plan.ReportReservation():
                    self._reservations.put(decision.reservation, decision)
                case plan.Notice(subject, reason, message, warning):
                    self._writer.record(Event(self._kinds[type(subject)], subject, reason, message, warning))
                case plan.PluginFailed():
                    self._log_plugin_error(decision)
                case _:
                    assert_never(decision)
        if moves.binds:
            journal.tell_placed(moves.binds)
        if moves.claims or moves.binds:
            ordered = {bind.node for bind in moves.binds if bind.annotations}
            earlier = {task for node in ordered if (task := self._last_binds.get(node))}
            task = tasks.create_task(self._bind(moves, earlier))
            self._last_binds.update(dict.fromkeys(ordered, task))
        if moves.devices:
            tasks.create_task(self._reserve_devices(moves.devices))
        if moves.nominations or moves.evictions:
            tasks.create_task(self._evict(moves))

    def _log_plugin_error(self, failure: plan.PluginFailed) -> None:
        """A plugin that fails for every gang must not flood the log. The metric counts every error."""
        now, last = time.monotonic(), self._plugin_logged_at.get(failure.plugin)
        if last is None or now - last >= PLUGIN_LOG_SECONDS:
            self._plugin_logged_at[failure.plugin] = now
            log.error("Scheduler %s", failure.message, exc_info=failure.error)

    def _show_admission(self, report: plan.ReportGroup) -> None:
        """Let the job's pods be created now, rather than after a write."""
        known = self._store.get(POD_GROUP, report.group.key)
        newly = known is not None and not known.admitted and report.status.phase not in ("", "Pending")
        if newly or self._store.is_assumed(POD_GROUP, report.group):
            self._store.assume(POD_GROUP, report.group, status=report.status)

    def _report_group(self, report: plan.ReportGroup, group: PodGroup) -> list[Change]:
        return writes.report_group(report, group, assumed=self._store.is_assumed(POD_GROUP, group))

    def _mark(self, decision: plan.MarkUnschedulable, pod: Pod) -> list[Change]:
        return writes.mark_unschedulable(decision, pod, time.time())

    async def _bind(self, moves: _Moves, earlier: set[asyncio.Task[None]]) -> None:
        if earlier:
            await asyncio.wait(earlier)
        if failures := await self._writer.apply([writes.bind_claim(claim) for claim in moves.claims], Lane.URGENT):
            pods = [claim.pod for claim in moves.claims] + [bind.pod for bind in moves.binds]
            for pod in {pod.key: pod for pod in pods}.values():
                self._refuse(pod, f"failed to bind a volume: {failures[0].error}")
            return
        for binds in _in_rounds(moves.binds):
            await self._bind_at_once(binds)

    async def _bind_at_once(self, binds: Sequence[plan.Bind]) -> None:
        requests = [BindPod(bind.pod, bind.node, bind.annotations) for bind in binds]
        errors = {id(failure.change): failure.error for failure in await self._writer.apply(requests, Lane.URGENT)}
        # Such a bind may have happened. Its capacity stays taken until a read has told.
        in_doubt = (each.pod for each in requests if (error := errors.get(id(each))) and error.transient)
        await read_afresh(self._writer, [ConfirmAlive(POD, pod) for pod in in_doubt])
        for bind, request in zip(binds, requests, strict=True):
            if error := errors.get(id(request)):
                self._refuse(bind.pod, f"failed to bind to node {bind.node}: {error}")
            else:
                self._writer.record(writes.bound(bind))

    async def _reserve_devices(self, decisions: Sequence[plan.ReserveDevices]) -> None:
        """The refusal comes after the last write, so the scheduler can release all that did succeed."""
        if failures := await self._writer.apply([writes.reserve_devices(each) for each in decisions], Lane.URGENT):
            for pod in {pod.key: pod for each in decisions for pod in each.pods}.values():
                self._refuse(pod, f"failed to allocate a ResourceClaim: {failures[0].error}")

    async def _evict(self, moves: _Moves) -> None:
        # Nominations tell a restarted scheduler whom the freed capacity is for, and records where moved jobs go.
        clearing = [writes.nominate(nomination) for nomination in moves.nominations if not nomination.node]
        naming = [writes.nominate(nomination) for nomination in moves.nominations if nomination.node]
        naming += map(writes.record_move, moves.records)
        await self._writer.apply(clearing, Lane.URGENT)
        if failures := await self._writer.apply(naming, Lane.URGENT):
            for eviction in moves.evictions:
                if pod := await self._victim(eviction):
                    self._refuse(
                        pod, f"failed to record whom it makes room for: {failures[0].error}", of_an_eviction=True
                    )
            return
        left = iter(moves.evictions)
        await asyncio.gather(*(self._evict_in_turn(left) for _ in moves.evictions[:EVICTIONS_AT_ONCE]))

    async def _evict_in_turn(self, evictions: Iterator[plan.Evict]) -> None:
        for eviction in evictions:
            await self._evict_one(eviction)

    async def _victim(self, eviction: plan.Evict) -> Pod | None:
        if self._direct and eviction.pod.metadata.uid == PROPOSED:
            return await self._direct.once_created(eviction.pod, eviction.group)
        return eviction.pod

    async def _evict_one(self, eviction: plan.Evict) -> None:
        if (victim := await self._victim(eviction)) is None:
            return
        eviction = replace(eviction, pod=victim)
        journal.tell(POD, eviction.pod.key, "Evicted", f"{eviction.action}: {eviction.message}")
        if failures := await self._writer.apply([writes.evict(eviction, time.time())], Lane.URGENT):
            self._refuse(eviction.pod, f"failed to evict: {failures[0].error}", of_an_eviction=True)

    def _refuse(self, pod: Pod, message: str, *, of_an_eviction: bool = False) -> None:
        known = self._store.get(POD, pod.key)
        if known and known.metadata.uid == pod.metadata.uid:
            log.warning("Pod %s: %s", pod.key, message)
            self._refused(known, message, of_an_eviction)


def _in_rounds(binds: Iterable[plan.Bind]) -> Iterable[list[plan.Bind]]:
    """Binds with annotations go to their node one after another. All others go in the first round."""
    rounds: dict[int, list[plan.Bind]] = {}
    ahead: Counter[str] = Counter()
    for bind in binds:
        rounds.setdefault(ahead[bind.node] if bind.annotations else 0, []).append(bind)
        if bind.annotations:
            ahead[bind.node] += 1
    return rounds.values()
