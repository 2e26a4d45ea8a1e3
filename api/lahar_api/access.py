"""Who may use a queue, and at what priority. Admission and the scheduler apply the same rules."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

from lahar_api.meta import DNS_LABEL
from lahar_api.queue import Queue
from lahar_api.wording import some_of

T = TypeVar("T")

ALLOWED_NAMESPACES = "lahar.sh/allowed-namespaces"
ALLOWED_GROUPS = "lahar.sh/allowed-groups"
MAX_PRIORITY = "lahar.sh/max-priority"


def parse_names(text: str) -> tuple[str, ...]:
    names = tuple(filter(None, map(str.strip, text.split(","))))
    if not names or "*" in names:
        raise ValueError("must be names with commas between them; to allow all, remove the annotation")
    if names[0].startswith("[") or any("\n" in name for name in names):
        raise ValueError("must be names with commas between them, and not a list in JSON or YAML")
    return names


def parse_namespaces(text: str) -> tuple[str, ...]:
    names = parse_names(text)
    if wrong := [name for name in names if not re.fullmatch(DNS_LABEL, name)]:
        raise ValueError(f"{wrong[0]!r} cannot be the name of a namespace; write whole names with commas between them")
    return names


def parse_priority(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,10}", text.strip()):
        raise ValueError(f"{text!r} is not a priority; write the value of a PriorityClass, such as 1000")
    return int(text)


def stated(queue: Queue, key: str, parse: Callable[[str], T]) -> T | None:
    """Raise ValueError for a malformed value, which was stored without admission. It must not pass for no rule."""
    try:
        return parse(queue.metadata.annotations[key]) if key in queue.metadata.annotations else None
    except ValueError as error:
        raise ValueError(f"annotation {key} of queue {queue.key}: {error}") from error


@dataclass(frozen=True)
class Access:
    """The rules of a queue and its ancestors, each with the queue that sets it. All must hold.

    A method returns why the rules refuse, or nothing.
    """

    namespaces: tuple[tuple[str, tuple[str, ...]], ...] = ()
    groups: tuple[tuple[str, tuple[str, ...]], ...] = ()
    max_priorities: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, lineage: Iterable[Queue]) -> "Access":
        queues = list(lineage)

        def rules(key: str, parse: Callable[[str], T]) -> tuple[tuple[str, T], ...]:
            return tuple((each.key, rule) for each in queues if (rule := stated(each, key, parse)) is not None)

        return cls(
            rules(ALLOWED_NAMESPACES, parse_namespaces),
            rules(ALLOWED_GROUPS, parse_names),
            tuple(sorted(rules(MAX_PRIORITY, parse_priority), key=lambda rule: rule[1])),
        )

    def __bool__(self) -> bool:
        return bool(self.namespaces or self.groups or self.max_priorities)

    def refuses_namespace(self, namespace: str) -> str:
        for queue, allowed in self.namespaces:
            if namespace not in allowed:
                return f"queue {queue} does not allow namespace {namespace}, only {some_of(allowed)}"
        return ""

    def refuses_groups(self, user: str, groups: Collection[str]) -> str:
        """Without a user, the groups are those of the namespace that stands in."""
        for queue, allowed in self.groups:
            if set(allowed).isdisjoint(groups):
                who = user or "work with no submitter on record"
                return f"queue {queue} does not allow {who}, only members of {some_of(allowed)}"
        return ""

    def refuses_priority(self, priority: int) -> str:
        for queue, highest in self.max_priorities:
            if priority > highest:
                return f"priority {priority} is above the highest that queue {queue} allows, {highest}"
        return ""
