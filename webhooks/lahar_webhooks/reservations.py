"""Rules for Reservations: each by itself, and beside the queues, nodes and other Reservations of its cluster."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from lahar_api.findings import Finding, judge
from lahar_api.meta import Json
from lahar_api.node import Node
from lahar_api.quantities import is_extended, parse_amounts
from lahar_api.reservation import Allotment, Reservation, allot, in_utc
from lahar_api.selectors import LabelSelector
from lahar_api.wording import did_you_mean, plural, some_of
from lahar_webhooks.annotations import key_findings
from lahar_webhooks.topology import selector_findings


def reservation_findings(document: Json) -> list[Finding]:
    def rules(reservation: Reservation) -> Iterator[Finding]:
        for name, error in reservation.spec.errors().items():
            yield Finding(f"spec.{name}", error)
        yield from key_findings(reservation.metadata, "Reservation")
        yield from selector_findings(reservation.spec.selector, "spec.nodeSelector")
        given = document["spec"].get("nodeSelector") or {}
        for name in sorted(given.keys() - set(LabelSelector.__struct_encode_fields__)):
            yield Finding(f"spec.nodeSelector.{name}", "unknown field; labels belong under matchLabels")

    return judge(document, Reservation, rules)


def findings_in_cluster(
    new: Reservation, stored: Sequence[Reservation], queues: Collection[str], nodes: Sequence[Node], now: float
) -> Iterator[Finding]:
    """`new` has no findings of its own. In an update, `stored` has its older form."""
    spec = new.spec
    named_before = {name for each in stored if each.key == new.key for name in each.spec.queues}
    for position, name in enumerate(spec.queues):
        if name not in queues and name not in named_before:
            yield Finding(f"spec.queues[{position}]", f"there is no queue {name}{did_you_mean(name, queues)}")
    if spec.ends_at <= now:
        yield Finding("spec.start", f"it ended at {in_utc(spec.ends_at)}, so it has no effect", warning=True)
        return

    def matching(selector: LabelSelector) -> set[str]:
        return {node.key for node in nodes if selector.matches(node.metadata.labels)}

    sound = [each for each in stored if not each.spec.errors()]
    before = allot(sound, matching, now)
    after = allot([*(each for each in sound if each.key != new.key), new], matching, now)
    own = after.pop(new.key)
    worse = own.lacking > (before[new.key].lacking if new.key in before else 0)
    path = "spec.nodeSelector" if spec.node_count is None else "spec.nodeCount"
    if worse and own.wanted > len(own.matching):
        found = f"only {len(own.matching)} match" if spec.node_selector else f"the cluster has {len(own.matching)}"
        yield Finding(path, f"it asks for {plural(own.wanted, 'node')}, and {found}")
    elif worse:
        rivals = some_of([_described(after[name].reservation) for name in own.in_the_way])
        message = f"it asks for {plural(own.wanted, 'node')}, and only {len(own.nodes)} would be left by {rivals}"
        yield Finding(path, f"{message}; choose another time or other nodes")
    elif losers := [each for name, each in after.items() if _loses(before[name], each, now)]:
        rivals = some_of([_described(each.reservation) for each in losers])
        yield Finding(path, f"it would take nodes from {rivals}; choose another time or other nodes, or change that")
    if not own.wanted:
        yield Finding(path, "no node matches, so it has no effect until one does", warning=True)
    if spec.queues and not spec.node_selector and own.wanted < len(nodes) and (device := _on_only_some(nodes)):
        message = f"only some nodes have {device}, and it may get those that do not; choose among them with a selector"
        yield Finding(path, message, warning=True)


def _on_only_some(nodes: Sequence[Node]) -> str:
    """Name a device that some nodes have and others lack."""
    counts = Counter(name for node in nodes for name, has in parse_amounts(node.status.allocatable).items() if has)
    uneven = (name for name, count in counts.items() if is_extended(name) and count < len(nodes))
    return min(uneven, key=lambda name: (not name.endswith("/gpu"), name), default="")


def _loses(before: Allotment, after: Allotment, now: float) -> bool:
    """One that has started cannot move to other nodes."""
    started = after.reservation.spec.starts_at <= now
    held = before.nodes.intersection(after.reservation.status.nodes)
    return after.lacking > before.lacking or (started and not held <= after.nodes)


def _described(reservation: Reservation) -> str:
    spec = reservation.spec
    return f"reservation {reservation.key} ({in_utc(spec.starts_at)}, for {spec.duration})"
