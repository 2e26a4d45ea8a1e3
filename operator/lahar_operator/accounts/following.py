"""Feeds the meter from the store. No I/O."""

from collections.abc import Iterable, Mapping

from lahar_api.accounts import Account
from lahar_api.kinds import POD, POD_GROUP
from lahar_api.pod import Pod
from lahar_api.podgroup import PodGroup
from lahar_api.quantities import Amounts
from lahar_api.requests import pod_requests
from lahar_kube.store import Store, version_of
from lahar_operator.accounts.claims import Payers
from lahar_operator.accounts.holding import account_of, account_of_group, end_of, group_key, is_placed, last_sign_of
from lahar_operator.accounts.meter import Meter


class Follower:
    """Made once every kind is listed, as a pod's account depends on its PodGroup."""

    def __init__(self, store: Store, scheduler_names: frozenset[str]) -> None:
        self.meter = Meter()
        self._store, self._names = store, scheduler_names
        self._payers = Payers(store)
        self._versions = {kind: max(map(version_of, store.all(kind)), default=0) for kind in (POD, POD_GROUP)}
        self._seen: set[str] | None = set()  # Until `catch_up`.
        self._finished: list[tuple[Pod, Account]] = []  # Likewise.
        self._counted: set[str] = set()  # By `catch_up`, perhaps before the watch has shown them.
        for pod in store.all(POD):
            if is_placed(pod, scheduler_names):
                self._seen.add(pod.metadata.uid)
                if pod.finished:
                    self._finished.append((pod, self._account_of(pod)))
                else:
                    self.meter.start(pod, self._account_of(pod), self._amounts_of(pod))

    @property
    def resource_versions(self) -> Mapping[str, str]:
        return {kind.resource: str(version) for kind, version in self._versions.items() if version}

    def catch_up(self, since: int, pods: Iterable[Pod], groups: Iterable[PodGroup], now: float) -> None:
        """Count the pods that ended while nobody led. Those given, and their groups, were also deleted meanwhile."""
        accounts = {group.key: account_of_group(group) for group in groups}
        unseen = [pod for pod in pods if is_placed(pod, self._names) and pod.metadata.uid not in (self._seen or ())]
        self._counted = {pod.metadata.uid for pod in unseen}
        for pod, account in (*self._finished, *((pod, self._account_of(pod)) for pod in unseen)):
            if end_of(pod, last_sign_of(pod)) > since:
                self.meter.start(pod, accounts.get(group_key(pod), account), self._amounts_of(pod))
                self._end(pod, last_sign_of(pod), now)
        self._seen, self._finished = None, []

    def on_pod(self, old: Pod | None, new: Pod | None, now: float) -> None:
        pod = new or old
        if not (pod and pod.spec.node_name) or pod.metadata.uid in self._counted:
            return
        self._versions[POD] = max(self._versions[POD], version_of(pod))
        if self.meter.holds(pod):
            if new and not new.finished:
                self.meter.resize(new, self._amounts_of(new), now)
            else:
                self._end(pod, now, now)
        elif new and is_placed(new, self._names) and not (old and old.spec.node_name and old.finished):
            if self._seen is not None:
                self._seen.add(new.metadata.uid)
            self.meter.start(new, self._account_of(new), self._amounts_of(new))
            if new.finished:
                self._end(new, last_sign_of(new), now)

    def on_group(self, old: PodGroup | None, new: PodGroup | None, now: float) -> None:
        if new:
            self._versions[POD_GROUP] = max(self._versions[POD_GROUP], version_of(new))
            if not old or account_of_group(old) != account_of_group(new):
                self.meter.move(new.key, account_of_group(new), now)

    def _end(self, pod: Pod, otherwise: float, now: float) -> None:
        self.meter.end(pod, otherwise, now)
        for payer in self._payers.remove(pod) if pod.spec.resource_claims else ():
            self.meter.resize(payer, self._amounts_of(payer), now)

    def _amounts_of(self, pod: Pod) -> Amounts:
        return pod_requests(pod) | self._payers.devices_of(pod) if pod.spec.resource_claims else pod_requests(pod)

    def _account_of(self, pod: Pod) -> Account:
        return account_of(pod, self._store.get(POD_GROUP, group_key(pod)), self._store)
