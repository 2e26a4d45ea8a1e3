"""Notes on the root queue which namespace holds the accounts, so that clients find them."""

from lahar_api.accounts import NAMESPACE
from lahar_api.keys import ROOT_QUEUE
from lahar_api.kinds import QUEUE
from lahar_api.queue import Queue
from lahar_kube.changes import Patch
from lahar_operator.reconciling import Context, Host, Outcome


class Signpost:
    def __init__(self, host: Host, namespace: str) -> None:
        self._namespace = namespace
        self._has_accounts = False
        self._controller = host.control("accounts", QUEUE, self._reconcile, follow=False)

    def on_written(self) -> None:
        if not self._has_accounts:
            self._has_accounts = True
            self._controller.enqueue(ROOT_QUEUE)

    def on_queue(self, old: Queue | None, new: Queue | None) -> None:
        if new and new.key == ROOT_QUEUE:
            self._controller.enqueue(ROOT_QUEUE)

    def _reconcile(self, key: str, context: Context) -> Outcome:
        root = context.store.get(QUEUE, key)
        if not (root and self._has_accounts) or root.metadata.annotations.get(NAMESPACE) == self._namespace:
            return Outcome()
        return Outcome([Patch(QUEUE, root, {"metadata": {"annotations": {NAMESPACE: self._namespace}}})])
