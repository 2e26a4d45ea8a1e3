"""Turns the starts and ends of pods into what each account has used. No I/O.

A pod costs two notes, one at each end. A reading costs time for each account, however many pods it has.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from lahar_api.accounts import Account
from lahar_api.pod import Pod
from lahar_api.quantities import Amounts, add_to
from lahar_operator.accounts.holding import end_of, group_key, start_of


class Use(NamedTuple):
    """An amount held from `since` until the reading. A negative one takes back what a pod no longer held."""

    account: Account
    resource: str
    amount: int
    since: int


class _Hold(NamedTuple):
    account: Account
    amounts: Amounts
    since: int


class Meter:
    def __init__(self) -> None:
        self.has_ends = False  # Whether a pod has ended since the last reading.
        self._holds: dict[str, dict[str, _Hold]] = {}  # By the key of the PodGroup, and the pod's UID.
        self._group_of: dict[str, str] = {}  # The pod's owner can change its annotation.
        self._changes: defaultdict[tuple[Account, int], Amounts] = defaultdict(dict)
        self._held: dict[Account, Amounts] = {}  # At the last reading.
        self._read_at = 0

    def holds(self, pod: Pod) -> bool:
        return pod.metadata.uid in self._group_of

    def start(self, pod: Pod, account: Account, amounts: Amounts) -> None:
        hold = _Hold(account, amounts, start_of(pod))
        group = self._group_of[pod.metadata.uid] = group_key(pod)
        self._holds.setdefault(group, {})[pod.metadata.uid] = hold
        add_to(self._changes[account, hold.since], hold.amounts)

    def end(self, pod: Pod, otherwise: float, now: float) -> None:
        group = self._group_of.pop(pod.metadata.uid)
        hold = self._holds[group].pop(pod.metadata.uid)
        if not self._holds[group]:
            del self._holds[group]
        end = max(hold.since, min(end_of(pod, otherwise), int(now)))
        add_to(self._changes[hold.account, end], hold.amounts, -1)
        self.has_ends = True

    def resize(self, pod: Pod, amounts: Amounts, now: float) -> None:
        uid = pod.metadata.uid
        holds = self._holds[self._group_of[uid]]
        if amounts != holds[uid].amounts:
            holds[uid] = self._replace(holds[uid], holds[uid].account, amounts, now)

    def move(self, group: str, account: Account, now: float) -> None:
        """What the gang has used so far stays where it is."""
        holds = self._holds.get(group, {})
        for uid, hold in holds.items():
            if hold.account != account:
                holds[uid] = self._replace(hold, account, hold.amounts, now)

    def read(self, now: int) -> list[Use]:
        """Return the use since the last reading, with corrections for the starts and ends that were learnt late."""
        uses = [use for account, held in self._held.items() for use in _uses(account, held, self._read_at)]
        for account, since in [change for change in self._changes if change[1] <= now]:
            amounts = self._changes.pop((account, since))
            uses += _uses(account, amounts, since)
            held = self._held.pop(account, {})
            add_to(held, amounts)
            if any(held.values()):
                self._held[account] = held
        self._read_at, self.has_ends = now, False
        return uses

    def _replace(self, old: _Hold, account: Account, amounts: Amounts, now: float) -> _Hold:
        new = _Hold(account, amounts, max(old.since, int(now)))
        add_to(self._changes[old.account, new.since], old.amounts, -1)
        add_to(self._changes[new.account, new.since], new.amounts)
        return new


def _uses(account: Account, amounts: Amounts, since: int) -> Iterator[Use]:
    return (Use(account, resource, amount, since) for resource, amount in amounts.items() if amount)
