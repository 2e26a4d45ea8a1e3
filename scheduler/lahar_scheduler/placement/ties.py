"""Pods that tie one another down: wherever the first of them goes, the rest must follow."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from lahar_scheduler.placement.room import Batch, View, slots
from lahar_scheduler.placement.volumes import unbound_claims
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.nodes import Rows

_DOMAINS_TRIED = 16


def confinements(cluster: Cluster, batches: Sequence[Batch], view: View) -> Iterator[list[Batch]]:
    """Yield the batches with the tied ones kept to one domain, the roomiest first, for when the first pod chose ill."""
    for domains, tied in _ties(cluster, batches):
        covered = np.full(domains.max() + 1, np.inf)
        covered[0] = 0
        for members, rows in (batch for batch, is_tied in zip(batches, tied, strict=True) if is_tied):
            room = np.bincount(domains[rows], slots(cluster, members[0].shape, rows, view), len(covered))
            covered = np.minimum(covered, room / len(members))
        for domain in np.argsort(-covered, kind="stable")[: min(_DOMAINS_TRIED, int((covered >= 1).sum()))]:
            yield [
                Batch(members, rows[domains[rows] == domain] if is_tied else rows)
                for (members, rows), is_tied in zip(batches, tied, strict=True)
            ]


def _ties(cluster: Cluster, batches: Sequence[Batch]) -> Iterator[tuple[Rows, list[bool]]]:
    """Yield each row's domain and which batches must share one: by pod affinity, or by a volume not yet made."""
    for rule in dict.fromkeys(rule for each in batches for rule in each.members[0].shape.rules if rule.kind == "needs"):
        selection = cluster.neighbours.selections[rule.key]
        needed = [any(selection in member.selections for member in each.members) for each in batches]
        if any(needed):
            needing = [rule in each.members[0].shape.rules for each in batches]
            yield cluster.nodes.domains(rule.label)[0], [any(pair) for pair in zip(needed, needing, strict=True)]
    mounting = (member for each in batches for member in each.members if member.claims)
    users = Counter(claim.key for member in mounting for claim in unbound_claims(cluster, member))
    if shared := {key for key, count in users.items() if count > 1}:
        sharing = [any(shared.intersection(member.claims) for member in each.members) for each in batches]
        yield np.arange(cluster.nodes.size) + 1, sharing
