"""Kubernetes' filters that depend on the other pods: host ports, affinity, anti-affinity and topology spread."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lahar_api.selectors import Requirement
from lahar_api.wording import some_of
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.placement.matching import counted_nodes, counts_by_domain, spread_rules
from lahar_scheduler.plugins.predicates.wording import NodeLabels, selector_text
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.nodes import Mask, NodeTable, Rows
from lahar_scheduler.state.selections import Tally
from lahar_scheduler.state.signatures import ANY_ADDRESS, PodRule, Signature

_MOST_TERMS = 5
_PORTS_REMEDY = "Wait for the pods that use the port, add nodes, or drop the hostPort."
_AFFINITY_REMEDY = "Add nodes that meet the rule, or make it a preference."
_SPREAD_REMEDY = "Free room in the emptiest domain, raise maxSkew, or use ScheduleAnyway."


def port_checks(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Iterator[Check]:
    if member.signature.ports:
        free = _ports_free(cluster, member.signature, with_leaving=with_leaving)
        refusal, detail = "didn't have free ports for the requested pod ports", partial(_ports_text, member.signature)
        yield Check(Cause.PORTS, refusal, _PORTS_REMEDY, free[rows], detail=detail)


def anti_affinity_checks(cluster: Cluster, member: Member, rows: Rows, *, with_leaving: bool) -> Iterator[Check]:
    def apart(refusal: str, label: str, tally: Tally, rule: PodRule | None = None) -> Check:
        together = _shares_domain(cluster.nodes, label, tally, rows, with_leaving=with_leaving)
        detail = partial(_terms_text, [rule], None) if rule else lambda _: f" (by {label})"
        return Check(Cause.AFFINITY, refusal, _AFFINITY_REMEDY, ~together, detail=detail)

    for rule in member.signature.rules:
        if rule.kind == "repels":
            yield apart("didn't match pod anti-affinity rules", rule.label, cluster.pods.neighbours.tally(rule), rule)
    for theirs in cluster.pods.neighbours.rules_about(member):
        if theirs.kind == "repels":
            yield apart("didn't satisfy existing pods anti-affinity rules", theirs.label, theirs.owners)


def affinity_checks(cluster: Cluster, labels: NodeLabels, member: Member, rows: Rows) -> Iterator[Check]:
    if needs := [rule for rule in member.signature.rules if rule.kind == "needs"]:
        near = _near_enough(cluster, member, needs, rows)
        detail = partial(_terms_text, needs, labels)
        yield Check(Cause.AFFINITY, "didn't match pod affinity rules", _AFFINITY_REMEDY, near, detail=detail)


def spread_checks(cluster: Cluster, labels: NodeLabels, member: Member, rows: Rows) -> Iterator[Check]:
    if spreads := spread_rules(member.signature, "DoNotSchedule"):
        even = _spread_evenly(cluster, member, spreads, rows)
        detail = partial(_terms_text, spreads, labels)
        yield Check(Cause.SPREAD, "didn't match pod topology spread constraints", _SPREAD_REMEDY, even, detail=detail)


def repel(cluster: Cluster, one: Member, other: Member) -> bool:
    selections = cluster.pods.neighbours.selections
    return any(
        rule.kind == "repels" and selections[rule.key] in second.selections
        for first, second in ((one, other), (other, one))
        for rule in first.signature.rules
    )


def share_a_port(one: Member, other: Member) -> bool:
    return any(
        (own.protocol, own.number) == (port.protocol, port.number) and _overlap(own.address, port.address)
        for own in one.signature.ports
        for port in other.signature.ports
    )


def _ports_text(signature: Signature, _: Rows) -> str:
    return f" ({some_of([f'{port.number}/{port.protocol}' for port in signature.ports])})"


def _terms_text(rules: Sequence[PodRule], labels: NodeLabels | None, _: Rows) -> str:
    """With `labels`, a topology key that no node has is pointed out. Each affinity rule holds the tests of all."""
    terms = []
    for position, rule in enumerate(rules[:_MOST_TERMS]):
        pods = selector_text(rule.tests[position if rule.kind == "needs" else 0].labels)
        terms.append(f"{pods}, by {rule.label}{labels.hint(Requirement(rule.label, 'Exists')) if labels else ''}")
    return f" ({'; '.join(terms)})"


def _shares_domain(nodes: NodeTable, label: str, tally: Tally, rows: Rows, *, with_leaving: bool) -> Mask:
    domains, bound = nodes.domains(label)
    occupied = np.zeros(bound, np.bool_)
    occupied[domains[tally.rows(with_leaving=with_leaving)]] = True
    occupied[0] = False
    return occupied.take(domains.take(rows))


def _near_enough(cluster: Cluster, member: Member, rules: list[PodRule], rows: Rows) -> Mask:
    nodes, selection = cluster.nodes, cluster.pods.neighbours.selections[rules[0].key]
    labelled = [nodes.domains(rule.label)[0] > 0 for rule in rules]
    tally = cluster.pods.neighbours.tally(rules[0])
    placed = tally.rows(with_leaving=False)
    if selection in member.selections and not any(mask[placed].any() for mask in labelled):
        near = [mask[rows] for mask in labelled]  # The first of pods that need one another may go anywhere.
    else:
        near = [_shares_domain(nodes, rule.label, tally, rows, with_leaving=False) for rule in rules]
    everywhere: Mask = np.logical_and.reduce(near)
    return everywhere


def _spread_evenly(cluster: Cluster, member: Member, rules: list[PodRule], rows: Rows) -> Mask:
    passes = np.ones(len(rows), np.bool_)
    for rule in rules:
        assert rule.spread
        selection = cluster.pods.neighbours.selections[rule.key]
        counted = counted_nodes(cluster.nodes, member.signature, rule, rules)
        domains, counts = counts_by_domain(cluster.nodes, rule.label, cluster.pods.neighbours.tally(rule), counted.all)
        existing = domains.compress(counted.one_in_each_domain)
        fewest = counts.take(existing).min() if len(existing) >= max(1, rule.spread.min_domains) else 0
        within_skew = counts <= fewest + rule.spread.max_skew - (selection in member.selections)
        within_skew[0] = False
        passes &= within_skew.take(domains.take(rows))
    return passes


def _ports_free(cluster: Cluster, signature: Signature, *, with_leaving: bool) -> Mask:
    free = np.ones(cluster.nodes.size, np.bool_)
    for port in signature.ports:
        for address, tally in cluster.pods.neighbours.ports.get((port.protocol, port.number), {}).items():
            if _overlap(address, port.address):
                free[tally.rows(with_leaving=with_leaving)] = False
    return free


def _overlap(address: str, other: str) -> bool:
    return address == other or ANY_ADDRESS in (address, other)
