"""Where a member's claims can be allocated, and which devices they get there."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from lahar_api.devices import MOST_CONSUMERS, SAME_DEVICES
from lahar_api.selectors import NodeSelector
from lahar_scheduler.causes import Cause
from lahar_scheduler.framework.checks import Check
from lahar_scheduler.placement.matching import selected
from lahar_scheduler.plugins.dynamic_resources.claims import Choice, Claim, Claims
from lahar_scheduler.plugins.dynamic_resources.fits import Fit, Fits, Verdict
from lahar_scheduler.plugins.dynamic_resources.inventory import Inventory
from lahar_scheduler.plugins.dynamic_resources.needs import (
    Need,
    Option,
    charges_of,
    has_alternatives,
    narrowed,
    options_in,
)
from lahar_scheduler.plugins.dynamic_resources.results import assumed_result
from lahar_scheduler.plugins.dynamic_resources.use import Use
from lahar_scheduler.plugins.dynamic_resources.wording import names_of, selector_error, what_is_tainted, what_lacks
from lahar_scheduler.shares.limits import capabilities
from lahar_scheduler.state.cluster import Cluster
from lahar_scheduler.state.gangs import Gang, Member
from lahar_scheduler.state.nodes import Mask, Rows

CLAIM_MADE_WITHIN = 30  # Seconds. After that, no devices are kept for a pod that still lacks its claim.

_FIX = "Create or correct the claim, its template or its class."
_ASK_FOR_OTHERS = (
    "Ask for other devices, or add nodes that have these; `kubectl get resourceslices` shows what there is."
)
_WAIT = "Wait for other jobs to free devices, or add nodes."
_SIMPLIFY = "Give the claims fewer requests or constraints, or narrower selectors."


class Allocator:
    def __init__(self, cluster: Cluster, inventory: Inventory, claims: Claims) -> None:
        self._cluster, self._inventory, self._claims = cluster, inventory, claims
        self._fits = Fits(inventory)

    def node_checks(self, member: Member) -> list[Check]:
        """Check the nodes as if all their devices were free."""
        nodes, claims = self._cluster.nodes, self._claims.of[member]
        unallocated = [claim for claim in claims if not claim.held]
        if problem := next(filter(None, map(self._lasting_problem, unallocated)), None):
            return [_refuse_all(problem, _FIX, nodes.size)]
        if not unallocated:
            return []
        fit = self._fits.of(tuple(self._claims.asked(claim, member) for claim in unallocated))
        passes, failing = fit.if_all_were_free(nodes.rows)
        if len(failing) and len(failing := failing[selected(nodes, member.signature)[failing]]):
            problem = f"for {names_of(unallocated)}, {selector_error(fit, int(failing[0]))}"
            return [_refuse_all(problem, "Correct the selector; has() tests for an attribute.", nodes.size)]
        refusal = f"had no devices for {names_of(unallocated)}"
        return [Check(Cause.DEVICES, refusal, _ASK_FOR_OTHERS, passes, detail=partial(what_lacks, fit))]

    def conflict_checks(self, member: Member, rows: Rows, use: Use) -> Iterator[Check]:
        claims = self._claims.of[member]
        for claim in claims:
            if problem := self._passing_problem(claim, member):
                yield _refuse_all(problem, "See the claim and its events.", len(rows))
                return
            if claim.held and (wanted := claim.held.node_selector):
                yield Check(
                    Cause.DEVICES, f"did not reach the devices of {claim.name}", _WAIT, self._reach(wanted, rows)
                )
        if unallocated := [claim for claim in claims if not claim.held]:
            fit, names = self._fit(member, unallocated), names_of(unallocated)
            verdicts = fit.verdicts(rows, use)
            gave_up = verdicts == Verdict.GAVE_UP.value  # numpy is slow to take in an enum.
            yield Check(Cause.DEVICES, f"took too long to search for devices for {names}", _SIMPLIFY, ~gave_up)
            refusal = f"had too few free devices for {names} (cannot allocate all claims)"
            passes = gave_up | (verdicts == Verdict.FITS.value)
            yield Check(Cause.DEVICES, refusal, _WAIT, passes, detail=partial(what_is_tainted, fit))

    def choose(self, member: Member, claims: list[Claim], row: int, use: Use, like: set[str]) -> list[Choice] | None:
        """Pick devices for claims that hold none, by the options in `like` where they have those."""
        if (picks := self._fit(member, claims, like).choose(row, use)) is None:
            return None
        node, version = self._cluster.nodes.names[row], self._inventory.version
        own = ([pick for pick in picks if pick.claim == number] for number in range(len(claims)))
        return [Choice(assumed_result(each, node), version) for each in own]

    def reaches(self, claim: Claim, row: int) -> bool:
        wanted, node = claim.held and claim.held.node_selector, self._cluster.nodes.objects[row]
        return not wanted or bool(node and wanted.matches(node.key, node.metadata.labels))

    def is_contested(self, claim: Claim, use: Use) -> bool:
        """Whether another claim has its devices too. One that a bound pod uses has them by right."""
        if claim.held is None or any(user.state.bound and user.state.stays for user in claim.placed):
            return False
        unposted = use is self._claims.future and not claim.stays
        if unposted:
            use.post(claim.held, 1)
        overbooked = use.overbooked(claim.held, self._inventory.device)
        if unposted:
            use.post(claim.held, -1)
        return bool(overbooked)

    def _fit(self, member: Member, claims: list[Claim], like: set[str] | None = None) -> Fit:
        return self._fits.of(tuple(self._need(claim, member, like) for claim in claims))

    def _need(self, claim: Claim, member: Member, like: set[str] | None) -> Need:
        gang, need = member.gang, claim.need
        if not (has_alternatives(need) and gang and gang.queue):
            return need
        settled = like or (self._options_taken(gang, need) if wants_same_devices(gang) else set())
        left = [(limit.resource, limit.left) for limit in capabilities(gang.queue)]

        def within_capability(option: Option) -> bool:
            charges = charges_of(option)
            return all(charges[resource] <= amount for resource, amount in left if resource in charges)

        unsettled = narrowed(self._claims.asked(claim, member), within_capability)
        return tuple(
            tuple(each for each in options if each.name in settled) or others
            for options, others in zip(need, unsettled, strict=True)
        )

    def _options_taken(self, gang: Gang, need: Need) -> set[str]:
        """Return the options of the need's requests that the gang's pods with nodes have."""

        def taken() -> Iterator[str]:
            staying = (each for each in self._claims.of_gang[gang] if each.state.stays)
            claims = (claim for each in staying for claim in self._claims.of[each])
            return (each.request for claim in claims if claim.held for each in claim.held.devices.results)

        names = ({each.name for each in options} for options in need if len(options) > 1)
        return {name for some in names for name in islice(filter(some.__contains__, taken()), 1)}

    def _reach(self, wanted: NodeSelector, rows: Rows) -> Mask:
        nodes = self._cluster.nodes
        terms = wanted.node_selector_terms or ()
        if len(terms) == 1 and (fields := terms[0].match_fields) and not terms[0].match_expressions:
            # There is such a selector for each node, so it gets no cached mask.
            named = (nodes.named(each.values) == (each.operator == "In") for each in fields)
            mask: Mask = np.logical_and.reduce(list(named))
            return mask[rows]
        return nodes.derived(wanted, lambda node: wanted.matches(node.key, node.metadata.labels))[rows]

    def _lasting_problem(self, claim: Claim) -> str:
        classes = (option.suitability.class_name for option in options_in((claim.need,)))
        missing = next((name for name in classes if name not in self._inventory.classes), None)
        if missing is not None:
            return f"DeviceClass {missing}, which {claim.name} names, does not exist"
        if claim.problem and not self._inventory.classes:
            return f"{claim.problem}; the cluster has no DeviceClass either, so it may lack the DRA API or a driver"
        return claim.problem

    def _passing_problem(self, claim: Claim, member: Member) -> str:
        if not claim.held and (problem := self._lasting_problem(claim)):
            return problem
        if claim.obj is None:
            overdue = member.real and self._cluster.now >= claim.since + CLAIM_MADE_WITHIN
            return f"kube-controller-manager has made it no claim from {claim.name}" if overdue else ""
        if claim.obj.metadata.deleting:
            return f"{claim.name} is being deleted"
        if claim.releasing:
            return f"{claim.name} is giving up devices that its pod could not use"
        if claim.held and self.is_contested(claim, self._claims.future):
            return f"the devices of {claim.name} are given to another claim too"
        if len(claim.users) + len(claim.obj.status.reserved_for) > MOST_CONSUMERS:
            others = claim.reserved_for | {each.pod.metadata.uid or each for each in claim.placed}
            if len(others - {member.pod.metadata.uid}) >= MOST_CONSUMERS:
                return f"{claim.name} has {MOST_CONSUMERS} pods, which is all that status.reservedFor takes"
        return ""


def wants_same_devices(gang: Gang) -> bool:
    return any(each and each.metadata.annotations.get(SAME_DEVICES) == "true" for each in (gang.job, gang.group))


def _refuse_all(problem: str, remedy: str, size: int) -> Check:
    return Check(Cause.DEVICES, problem, remedy, np.zeros(size, np.bool_), about_the_pod=True)
