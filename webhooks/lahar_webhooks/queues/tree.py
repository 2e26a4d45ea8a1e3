"""The rules for a Queue that depend on the other queues."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from lahar_api.findings import Finding, introduced
from lahar_api.keys import HIERARCHY, ROOT_QUEUE
from lahar_api.limits import MAX_QUEUE_DEPTH
from lahar_api.quantities import format_amount, sum_of
from lahar_api.queue import Queue, lineage
from lahar_webhooks.queues.rules import CAPABILITY, DESERVED, GUARANTEE, amounts_at
from lahar_webhooks.queues.use import allocated_pods

_PROMISES = {"guarantee": GUARANTEE, "deserved": DESERVED}


class _Tree:
    """The queues as they would be with one of them stored. Those stored without admission may form cycles."""

    def __init__(self, queue: Queue, others: Iterable[Queue]) -> None:
        self.queue = queue
        self.name = queue.metadata.name
        self.by_name = {other.metadata.name: other for other in others} | {self.name: queue}
        self.children: dict[str | None, list[Queue]] = defaultdict(list)
        for each in self.by_name.values():
            self.children[each.parent].append(each)

    def ancestors(self) -> list[Queue]:
        """Nearest first, and without the root, whose amounts limit nothing at admission."""
        above = list(lineage(self.name, self.by_name.get).values())[1:]
        return [each for each in above if each.metadata.name != ROOT_QUEUE]

    def levels_below(self) -> list[list[Queue]]:
        levels = [[self.queue]]
        while level := [
            child for each in levels[-1] for child in self.children[each.metadata.name] if child is not self.queue
        ]:
            levels.append(level)
        return levels[1:]


def tree_findings(queue: Queue, stored: Queue | None, queues: list[Queue]) -> list[Finding]:
    tree = _Tree(queue, queues)
    findings = [*_amounts(tree), *_annotated_paths(tree)]
    if stored:
        before = _Tree(stored, queues)
        findings = introduced(findings, [*_amounts(before), *_annotated_paths(before)])
    moved = not stored or stored.parent != queue.parent
    return [*_place(tree), *findings] if moved else findings


def _place(tree: _Tree) -> Iterator[Finding]:
    name = tree.queue.parent
    if name in (None, ROOT_QUEUE, tree.name):
        return
    if name not in tree.by_name:
        yield Finding("spec.parent", f"failed to get parent queue {name!r}: there is none; create it first")
        return
    ancestors = tree.ancestors()
    if ancestors[-1].parent == tree.name:
        yield Finding("spec.parent", f"{name} is below {tree.name}, so this would make a cycle; move {name} out first")
        return
    if (depth := len(ancestors) + 1 + len(tree.levels_below())) > MAX_QUEUE_DEPTH:
        message = f"under {name}, a depth of {depth} exceeds the maximum allowed depth of {MAX_QUEUE_DEPTH}"
        yield Finding("spec.parent", f"{message}; choose a parent nearer to root")
    parent = ancestors[0]
    if len(tree.children[name]) > 1:
        return
    if pods := allocated_pods(parent):
        message = f"queue {name} cannot be the parent queue of {tree.name} because it has allocated Pods ({pods})"
        yield Finding("spec.parent", f"{message}; let its jobs finish first")
    elif parent.status.pending or parent.status.inqueue:
        yield Finding("spec.parent", f"jobs wait in {name}, which will no longer be a leaf queue", warning=True)


def _amounts(tree: _Tree) -> Iterator[Finding]:
    if tree.name == ROOT_QUEUE:
        return
    ancestors = tree.ancestors()
    yield from _capabilities(tree, ancestors)
    for word, path in _PROMISES.items():
        yield from _overpromised(tree, tree.queue, word, path)
        if ancestors:
            own = {f"{path}[{resource}]" for resource in amounts_at(tree.queue, path)}
            yield from (each for each in _overpromised(tree, ancestors[0], word, path) if each.path in own)


def _capabilities(tree: _Tree, ancestors: list[Queue]) -> Iterator[Finding]:
    own = amounts_at(tree.queue, CAPABILITY)
    above = {
        resource: (amount, ancestor.metadata.name)
        for ancestor in reversed(ancestors)
        for resource, amount in amounts_at(ancestor, CAPABILITY).items()
    }
    below: dict[str, tuple[int, str]] = {}
    for descendant in (each for level in tree.levels_below() for each in level):
        for resource, amount in amounts_at(descendant, CAPABILITY).items():
            below[resource] = max(below.get(resource, (0, "")), (amount, descendant.metadata.name))
    for resource, (limit, ancestor_name) in above.items():
        # A queue that sets no limit of its own still brings its descendants' along when it moves.
        # That is only a warning, since the lower limit above them holds anyway.
        amount, holder = (own[resource], tree.name) if resource in own else below.get(resource, (limit, ""))
        if amount > limit:
            message = f"{format_amount(resource, amount)} in {holder} exceeds its ancestor's capability"
            remedy = f"lower it, or raise that of {ancestor_name}"
            message = f"{message} of {format_amount(resource, limit)}; {remedy}"
            yield Finding(f"{CAPABILITY}[{resource}]", message, warning=resource not in own)
    for resource, (amount, holder) in below.items():
        if own.get(resource, amount) < amount:
            message = f"{format_amount(resource, own[resource])} is smaller than its descendants' max capability"
            remedy = f"lower that of {holder} first"
            yield Finding(f"{CAPABILITY}[{resource}]", f"{message} of {format_amount(resource, amount)}; {remedy}")


def _overpromised(tree: _Tree, parent: Queue, word: str, path: str) -> Iterator[Finding]:
    name, available = parent.metadata.name, amounts_at(parent, path)
    for resource, promised in sum_of(amounts_at(child, path) for child in tree.children[name]).items():
        if promised > (limit := available.get(resource, 0)):
            total, has = format_amount(resource, promised), format_amount(resource, limit)
            message = f"the sum of children's {word} in {name}, {total}, exceeds its own, {has}"
            yield Finding(f"{path}[{resource}]", f"{message}; give {name} {total}, or its children less")


def _annotated_paths(tree: _Tree) -> Iterator[Finding]:
    if not (path := tree.queue.metadata.annotations.get(HIERARCHY)):
        return
    for name, other in tree.by_name.items():
        if (longer := other.metadata.annotations.get(HIERARCHY, "")).startswith(f"{path}/"):
            message = f"{path} is not allowed to be in the sub path of {longer} of queue {name}; choose a leaf path"
            yield Finding(f"metadata.annotations[{HIERARCHY}]", message)
