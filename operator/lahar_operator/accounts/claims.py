"""Which pod is charged with the devices of each ResourceClaim. No I/O."""

from dataclasses import dataclass, field

from lahar_api.devices import class_resource, devices_by_class
from lahar_api.kinds import RESOURCE_CLAIM
from lahar_api.meta import key_of
from lahar_api.pod import Pod
from lahar_api.quantities import Amounts, sum_of
from lahar_kube.store import Store


@dataclass
class _Claim:
    devices: Amounts  # They are kept here, as the claim may be released before the end of its pod is seen.
    users: dict[str, Pod] = field(default_factory=dict)  # By UID.


class Payers:
    """A claim that several pods share counts once, for the first of them that still runs."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._claims: dict[str, _Claim] = {}

    def devices_of(self, pod: Pod) -> Amounts:
        """Note that the pod runs, and return what it pays for, under the names that queues use."""
        paid = []
        for key in _claim_keys(pod):
            if claim := self._claims.get(key) or self._read(key):
                claim.users[pod.metadata.uid] = pod
                paid += [claim.devices] if next(iter(claim.users)) == pod.metadata.uid else []
        return sum_of(paid)

    def remove(self, pod: Pod) -> list[Pod]:
        """Return the pods that now pay for the claims that it shared."""
        payers = []
        for key in filter(self._claims.__contains__, _claim_keys(pod)):
            users = self._claims[key].users
            users.pop(pod.metadata.uid, None)
            if users:
                payers.append(next(iter(users.values())))
            else:
                del self._claims[key]
        return payers

    def _read(self, key: str) -> _Claim | None:
        stored = self._store.get(RESOURCE_CLAIM, key)
        if not (stored and stored.status.allocation):
            return None
        counts = devices_by_class(stored.spec.devices, stored.status.allocation)
        claim = self._claims[key] = _Claim({class_resource(name): count for name, count in counts.items()})
        return claim


def _claim_keys(pod: Pod) -> list[str]:
    return [key_of(pod.metadata.namespace, name) for name in pod.claim_names]
