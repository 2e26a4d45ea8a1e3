"""A bounded search for devices for all the claims of one pod, among those that one node reaches."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lahar_api.devices import MOST_DEVICES
from lahar_scheduler.plugins.dynamic_resources.devices import CounterId, Device, Pool, Value
from lahar_scheduler.plugins.dynamic_resources.needs import ALL, Option
from lahar_scheduler.plugins.dynamic_resources.use import Use

MOST_STEPS = 20_000  # A step asks whether one device can be added to those picked so far.
MOST_DEVICES_OF_A_POD = 128


class Candidate(NamedTuple):
    device: Device
    consumes: dict[str, int]
    usable: bool  # If not, it still is one of "all" the devices.


class Request(NamedTuple):
    claim: int
    options: list[tuple[Option, list[Candidate]]]


class Pick(NamedTuple):
    claim: int
    option: Option
    candidate: Candidate


class TooManySteps(Exception):
    """The search has reached its bound, with neither devices nor the proof that there are none."""


class Search:
    """Depth first, so that the first result has the earliest options. A request's devices are tried as sets."""

    def __init__(self, requests: list[Request], use: Use, steps: int = MOST_STEPS) -> None:
        self._requests, self._use, self._steps = requests, use, steps
        self._picks: list[Pick] = []
        self._by_device: dict[Device, list[Pick]] = defaultdict(list)
        self._values: dict[tuple[int, int], list[Value]] = defaultdict(list)  # By claim and constraint.
        self._counters: dict[Pool, Counter[CounterId]] = {}

    def run(self) -> list[Pick] | None:
        if len(self._requests) == 1 and all(_are_independent(*each) for each in self._requests[0].options):
            return self._first_free(self._requests[0])
        return self._picks if self._enough_for_all() and self._meet(0) else None

    def _first_free(self, request: Request) -> list[Pick] | None:
        """The usual claim needs no search."""
        taken = self._use.holders
        for option, candidates in request.options:
            free = [each for each in candidates if each.usable and each.device.id not in taken]
            if option.devices <= min(len(free), MOST_DEVICES):
                return [Pick(request.claim, option, each) for each in free[: option.devices]]
        return None

    def _enough_for_all(self) -> bool:
        """Requests that compete for too few devices would otherwise be tried in every combination."""
        if len(self._requests) < 2:
            return True
        devices, needed = set(), 0
        for claim, options in self._requests:
            free = [each.device for option, some in options for each in some if self._allows(claim, option, each)]
            if not any(option.admin for option, _ in options) and not any(each.shareable for each in free):
                devices.update(free)
                needed += min(option.devices or 1 for option, _ in options)
        return len(devices) >= needed

    def _meet(self, position: int) -> bool:
        if position == len(self._requests):
            return True
        claim, options = self._requests[position]
        before = len(self._picks)
        most = min(MOST_DEVICES - sum(each.claim == claim for each in self._picks), MOST_DEVICES_OF_A_POD - before)
        for option, candidates in options:
            if option.devices == ALL:
                # A shareable device of which other pods have left too little is not one of "all".
                wanted = [each for each in candidates if self._has_capacity(each, ())]
                if 0 < len(wanted) <= most and self._take_all(claim, option, wanted) and self._meet(position + 1):
                    return True
                self._undo(before)
            elif option.devices <= most and self._pick(position, option, candidates, option.devices):
                return True
        return False

    def _take_all(self, claim: int, option: Option, candidates: list[Candidate]) -> bool:
        for candidate in candidates:
            if not self._allows(claim, option, candidate):
                return False
            self._take(Pick(claim, option, candidate))
        return True

    def _pick(self, position: int, option: Option, candidates: list[Candidate], count: int) -> bool:
        if not count:
            return self._meet(position + 1)
        claim, before = self._requests[position].claim, len(self._picks)
        allowed = [each for each in candidates if self._allows(claim, option, each)]
        repeats = any(each.device.shareable for each in allowed)
        for index, candidate in enumerate(allowed if repeats else allowed[: max(0, len(allowed) - count + 1)]):
            self._take(Pick(claim, option, candidate))
            rest = allowed[index if candidate.device.shareable else index + 1 :]
            if all(map(self._is_possible, self._requests[position + 1 :])) and self._pick(
                position, option, rest, count - 1
            ):
                return True
            self._undo(before)
        return False

    def _is_possible(self, request: Request) -> bool:
        """Looking ahead finds at once that a pick has taken what a later request needs."""
        for option, candidates in request.options:
            lacking = option.devices or 1
            for each in candidates:
                if self._allows(request.claim, option, each):
                    lacking -= 1
                    if not lacking or each.device.shareable:
                        return True
        return False

    def _allows(self, claim: int, option: Option, candidate: Candidate) -> bool:
        self._steps -= 1
        if self._steps < 0:
            raise TooManySteps
        device, use = candidate.device, self._use
        picks = self._by_device.get(device)
        if not candidate.usable:
            return False
        if device.shareable:
            if (device.id in use.exclusive and not option.admin) or not self._has_capacity(candidate, picks or ()):
                return False
        elif option.admin:
            if picks and any(each.claim == claim for each in picks):
                return False
        elif picks or device.id in use.holders:
            return False
        if self._draws_on_counters(option, device):
            left = self._counters_left(device.pool)
            if any(left[counter] < amount for counter, amount in device.counters.items()):
                return False
        for number, attribute, distinct in option.constraints:
            value, others = device.attributes.get(attribute), self._values[claim, number]
            if value is None or (others and (value in others) == distinct):
                return False
        return True

    def _has_capacity(self, candidate: Candidate, picks: Sequence[Pick]) -> bool:
        device = candidate.device
        return all(
            self._use.consumed[device.id, name] + sum(each.candidate.consumes[name] for each in picks) + amount
            <= device.capacity[name]
            for name, amount in candidate.consumes.items()
        )

    def _draws_on_counters(self, option: Option, device: Device) -> bool:
        """A shared device does so once. Admin access needs them too, as in kube-scheduler."""
        in_use = self._by_device.get(device) or device.id in self._use.holders
        return bool(device.counters) and (not in_use or (option.admin and not device.shareable))

    def _counters_left(self, pool: Pool) -> Counter[CounterId]:
        if pool not in self._counters:
            self._counters[pool] = self._use.counters_left(pool)
        return self._counters[pool]

    def _take(self, pick: Pick) -> None:
        device = pick.candidate.device
        self._count(pick, -1)
        self._picks.append(pick)
        self._by_device[device].append(pick)
        for number, attribute, _ in pick.option.constraints:
            self._values[pick.claim, number].append(device.attributes[attribute])

    def _undo(self, picks: int) -> None:
        while len(self._picks) > picks:
            pick = self._picks.pop()
            self._by_device[pick.candidate.device].pop()
            self._count(pick, 1)
            for constraint in pick.option.constraints:
                self._values[pick.claim, constraint.number].pop()

    def _count(self, pick: Pick, sign: int) -> None:
        device = pick.candidate.device
        if self._draws_on_counters(pick.option, device):
            left = self._counters_left(device.pool)
            for counter, amount in device.counters.items():
                left[counter] += sign * amount


def _are_independent(option: Option, candidates: list[Candidate]) -> bool:
    """Whether any of the free devices is as good as another, whichever others are picked."""
    if option.constraints or option.admin or option.devices == ALL:
        return False
    return not any(each.device.shareable or each.device.counters for each in candidates)
