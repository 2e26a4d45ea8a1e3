"""Pods that tie one another down: wherever the first of them goes, the rest must follow."""

from collections.abc import Iterator, Sequence

import numpy as np

from lahar_scheduler.framework.handle import Handle
from lahar_scheduler.placement.fit import Batch, View, slots
from lahar_scheduler.state.nodes import Rows

_DOMAINS_TRIED = 16


def confinements(handle: Handle, batches: Sequence[Batch], view: View) -> Iterator[list[Batch]]:
    """Yield the batches with the tied ones kept to one domain, the roomiest first, for when the first pod chose ill."""
    for domains, tied in _ties(handle, batches):
        covered = np.full(domains.max() + 1, np.inf)
        covered[0] = 0
        for members, rows in (batch for batch, is_tied in zip(batches, tied, strict=True) if is_tied):
            capacity = np.bincount(domains[rows], slots(handle, members[0].signature, rows, view), len(covered))
            covered = np.minimum(covered, capacity / len(members))
        for domain in np.argsort(-covered, kind="stable")[: min(_DOMAINS_TRIED, int((covered >= 1).sum()))]:
            yield [
                Batch(members, rows[domains[rows] == domain] if is_tied else rows)
                for (members, rows), is_tied in zip(batches, tied, strict=True)
            ]


def _ties(handle: Handle, batches: Sequence[Batch]) -> Iterator[tuple[Rows, list[bool]]]:
    """Yield each row's domain and which batches must share one: by pod affinity, or by a claim that they share."""
    for rule in dict.fromkeys(
        rule for each in batches for rule in each.members[0].signature.rules if rule.kind == "needs"
    ):
        selection = handle.cluster.pods.neighbours.selections[rule.key]
        needed = [any(selection in member.selections for member in each.members) for each in batches]
        if any(needed):
            needing = [rule in each.members[0].signature.rules for each in batches]
            yield handle.nodes.domains(rule.label)[0], [any(pair) for pair in zip(needed, needing, strict=True)]
    claiming = [member for each in batches for member in each.members if member.claims or member.signature.has_devices]
    if tied := {member for hook in handle.hooks.tied for member in hook(claiming)}:
        yield np.arange(handle.nodes.size) + 1, [not tied.isdisjoint(each.members) for each in batches]
