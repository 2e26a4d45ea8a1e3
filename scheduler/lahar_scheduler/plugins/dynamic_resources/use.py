"""What allocations take of the devices. Two that overlap are both counted, so that the overlap can be seen."""

from collections import Counter
from collections.abc import Callable

from lahar_api.devices import AllocatedDevice, AllocationResult
from lahar_scheduler.plugins.dynamic_resources.devices import CounterId, Device, DeviceId, Pool, thousandths


class Use:
    def __init__(self) -> None:
        self.holders: dict[DeviceId, int] = {}
        self.exclusive: dict[DeviceId, int] = {}
        self.consumed: Counter[tuple[DeviceId, str]] = Counter()

    def post(self, allocation: AllocationResult, sign: int) -> None:
        for each in allocation.devices.results:
            if each.admin_access:
                continue
            device = id_of(each)
            for counts in (self.holders,) if each.share_id else (self.holders, self.exclusive):
                if count := counts.pop(device, 0) + sign:
                    counts[device] = count
            for name, amount in each.consumed_capacity.items():
                self.consumed[device, name] += sign * thousandths(amount)
                if not self.consumed[device, name]:
                    del self.consumed[device, name]

    def counters_left(self, pool: Pool) -> Counter[CounterId]:
        left = Counter(pool.counters)
        for device in pool.devices.values():
            if device.id in self.holders:
                left.subtract(device.counters)
        return left

    def overbooked(self, allocation: AllocationResult, find: Callable[[DeviceId], Device | None]) -> list[DeviceId]:
        """Return the devices of a posted allocation of which more is given out than there is."""
        taken = (id_of(each) for each in allocation.devices.results if not each.admin_access)
        return [each for each in taken if self._is_overbooked(each, find(each))]

    def _is_overbooked(self, name: DeviceId, device: Device | None) -> bool:
        if name in self.exclusive and self.holders[name] > 1:
            return True
        if device and device.shareable and any(self.consumed[name, key] > n for key, n in device.capacity.items()):
            return True
        if not (device and device.counters):
            return False
        left = self.counters_left(device.pool)
        return any(left[counter] < 0 for counter in device.counters)


def id_of(allocated: AllocatedDevice) -> DeviceId:
    return allocated.driver, allocated.pool, allocated.device
