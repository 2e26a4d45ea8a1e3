"""What pods take of each node."""

from collections import Counter

from lahar_api.kinds import POD
from lahar_api.pod import Pod
from lahar_api.quantities import PODS, Amounts, add_to
from lahar_api.requests import pod_requests
from lahar_kube.store import Index, Store

PODS_ON_NODE = Index(POD, lambda pod: [pod.spec.node_name] if pod.spec.node_name and not pod.finished else [])


class NodeUse:
    """Follows a store change by change: there are too many pods to add up for each look."""

    def __init__(self, store: Store) -> None:
        self.by_node: dict[str, Amounts] = {}
        self.guests: Counter[str] = Counter()  # Pods, without those that every node has.
        for pod in store.all(POD):
            self._count(None, pod)
        store.listen(POD, self._count)

    def _count(self, old: Pod | None, new: Pod | None) -> None:
        for pod, sign in (old, -1), (new, 1):
            if pod and (node := pod.spec.node_name) and not pod.finished:
                use, owner = self.by_node.setdefault(node, {}), pod.metadata.controller
                add_to(use, pod_requests(pod) | {PODS: 1}, sign)
                self.guests[node] += 0 if owner and owner.kind in ("DaemonSet", "Node") else sign
                if not use[PODS]:
                    del self.by_node[node], self.guests[node]
