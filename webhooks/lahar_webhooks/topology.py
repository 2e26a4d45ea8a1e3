"""Rules for HyperNodes, and for the topology limits that refer to them."""

from collections.abc import Iterator

import re2

from lahar_api.findings import Finding
from lahar_api.hypernode import HyperNode, Member
from lahar_api.podgroup import NetworkTopology
from lahar_api.selectors import LabelSelector


def tier_findings(topology: NetworkTopology | None, path: str) -> Iterator[Finding]:
    if topology and topology.highest_tier_allowed is not None and topology.highest_tier_name:
        given = f"{topology.highest_tier_allowed} or {topology.highest_tier_name!r}"
        yield Finding(path, f"must not specify 'highestTierAllowed' and 'highestTierName' together; keep {given}")


def hyper_node_findings(hyper_node: HyperNode) -> Iterator[Finding]:
    """Cycles and second parents involve other objects, and show in the status instead."""
    if not hyper_node.spec.members:
        yield Finding("spec.members", "member must have at least one member; add a Node or a HyperNode")
    for position, member in enumerate(hyper_node.spec.members):
        yield from _member(member, f"spec.members[{position}].selector")


def selector_findings(selector: LabelSelector, path: str) -> Iterator[Finding]:
    for position, test in enumerate(selector.match_expressions):
        here = f"{path}.matchExpressions[{position}]"
        if test.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            message = f"{test.operator!r} is not an operator; use In, NotIn, Exists or DoesNotExist"
            yield Finding(f"{here}.operator", message)
        elif test.operator in ("In", "NotIn") and not test.values:
            yield Finding(f"{here}.values", f"{test.operator} needs at least one value")
        elif test.operator in ("Exists", "DoesNotExist") and test.values:
            yield Finding(f"{here}.values", f"{test.operator} takes no values; remove them")


def _member(member: Member, path: str) -> Iterator[Finding]:
    exact, regex, labels = member.selector.exact_match, member.selector.regex_match, member.selector.label_match
    if (given := sum(way is not None for way in (exact, regex, labels))) != 1:
        yield Finding(path, f"member selector must have exactly one of exactMatch, regexMatch, labelMatch, not {given}")
    elif member.type == "HyperNode" and not exact:
        yield Finding(path, "ignored: a HyperNode member is chosen only by name; use exactMatch", warning=True)
    if exact and not exact.name:
        yield Finding(f"{path}.exactMatch.name", "member exactMatch name is required")
    if regex and (error := _syntax_error(regex.pattern)):
        yield Finding(f"{path}.regexMatch.pattern", f"member regexMatch pattern is invalid: {error}; use RE2 syntax")
    if labels:
        yield from selector_findings(labels, f"{path}.labelMatch")
        if labels.empty:
            yield Finding(f"{path}.labelMatch", "an empty selector matches no node", warning=True)


def _syntax_error(pattern: str) -> str | None:
    if not pattern:
        return "it is empty"
    quiet = re2.Options()
    quiet.log_errors = False
    try:
        re2.compile(pattern, quiet)
    except re2.error as error:
        return str(error.args[0].decode(errors="replace"))
    return None
