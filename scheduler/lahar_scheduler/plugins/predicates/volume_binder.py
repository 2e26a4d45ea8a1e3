"""Claims that bind on first use: their volumes are assumed with the pods' nodes, and bound before the pods are."""

from collections import Counter
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from lahar_api.podgroup import Wait
from lahar_api.storage import SELECTED_NODE, PersistentVolumeClaim
from lahar_api.wording import plural
from lahar_scheduler.causes import Cause
from lahar_scheduler.plan import BindClaim, Decision
from lahar_scheduler.plugins.predicates.storage import AssumedVolume, Setback, StorageObject, is_bound
from lahar_scheduler.plugins.predicates.volumes import Volumes
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import AssumedPods, Gang, Member
from lahar_scheduler.state.nodes import Floats, Rows
from lahar_scheduler.state.transaction import Transaction

_BACKOFF_SECONDS = 2  # After a first setback. It doubles with each further one.
_LONGEST_BACKOFF_SECONDS = 60


class VolumeBinder:
    def __init__(self, cluster: Cluster, volumes: Volumes) -> None:
        self._cluster, self._volumes, self._storage = cluster, volumes, volumes.storage
        self._asked_at: WeakKeyDictionary[AssumedPods, dict[str, float]] = WeakKeyDictionary()  # By claim.
        cluster.assumed.on_leave.append(self._release)

    def observe(self, obj: StorageObject, *, exists: bool) -> None:
        if isinstance(obj, PersistentVolumeClaim):
            self._claim_changed(obj)
        self._storage.put(obj, exists=exists)
        self._cluster.changes.requeue_all()

    def assume(self, transaction: Transaction, member: Member, row: int) -> None:
        storage, node = self._storage, self._cluster.nodes.names[row]
        for claim, names, chosen in list(self._volumes.choices(member, np.array([row]))):
            if claim.key not in storage.assumed:
                storage.assume(AssumedVolume(claim.key, names[chosen[0]], node))
                transaction.on_undo(partial(storage.retract, claim.key))

    def bind(self, gang: Gang, assumed: AssumedPods, decisions: list[Decision], timeout: float) -> Wait | None:
        """Ask once for every claim of the pods. None of them is bound until all the claims are."""
        cluster, storage = self._cluster, self._storage
        mounting = (member for member in assumed.members if member.claims)
        unbound = {claim.key: (member, claim) for member in mounting for claim in self._volumes.unbound_claims(member)}
        if not unbound:
            return None
        # The pods of a later task join the same assumed pods, one by one, and bring claims of their own.
        asked_at = self._asked_at.setdefault(assumed, {})
        for key, (member, claim) in unbound.items():
            if key not in asked_at:
                asked_at[key] = cluster.now
                if choice := storage.assumed.get(key):
                    decisions.append(BindClaim(member.pod, claim, storage.volumes.get(choice.volume), choice.node))
        if overdue := [key for key in unbound if cluster.now >= asked_at[key] + timeout]:
            for key in overdue:
                self._set_back(key, f"was not bound within {timeout:g} s")
            cluster.assumed.drop(gang, assumed)
        else:
            cluster.changes.requeue_at(gang, min(asked_at[key] for key in unbound) + timeout)
        names = ", ".join(sorted(claim.metadata.name for _, claim in unbound.values())[:5])
        message = f"has its room, and waits for {plural(len(unbound), 'claim')} to be bound: {names}"
        return Wait(Cause.VOLUME, message, "See the events of the claims.")

    def past_failures(self, member: Member, rows: Rows) -> Floats:
        nodes = self._cluster.nodes
        counts = np.zeros(nodes.size)
        for setback in filter(None, map(self._storage.setbacks.get, member.claims)):
            for node in setback.failures.keys() & nodes.row_of.keys():
                counts[nodes.row_of[node]] += setback.failures[node]
        return counts[rows]

    def _claim_changed(self, claim: PersistentVolumeClaim) -> None:
        old = self._storage.claims.get(claim.key)
        # A provisioner that cannot serve the node removes the annotation, to have another one chosen.
        given_up = old and SELECTED_NODE in old.metadata.annotations.keys() - claim.metadata.annotations.keys()
        for member in sorted(self._storage.users.get(claim.key, ()), key=lambda each: each.name):
            self._cluster.assumed.suspect(member)
            if member.assumed and given_up and not is_bound(claim):
                self._set_back(claim.key, "was turned down by its provisioner")
                self._cluster.assumed.drop_with(member)

    def _set_back(self, claim: str, what: str) -> None:
        """Note that a claim did not bind as assumed. Without a back-off, its gang would take the same node at once."""
        storage = self._storage
        if assumed := storage.assumed.get(claim):
            failures = storage.setbacks[claim].failures if claim in storage.setbacks else Counter()
            until = self._cluster.now + min(_BACKOFF_SECONDS * 2 ** failures.total(), _LONGEST_BACKOFF_SECONDS)
            storage.setbacks[claim] = Setback(what, until, failures + Counter([assumed.node]))
            self._cluster.changes.requeue_all_at(until, claim)

    def _release(self, member: Member) -> None:
        for claim in member.claims:
            if not any(user.assumed for user in self._storage.users.get(claim, ())):
                self._storage.retract(claim)
