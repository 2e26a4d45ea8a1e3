"""What enqueues work for the discovery of HyperNodes."""

import logging

from lahar_api.hypernode import HyperNode
from lahar_api.kinds import HYPER_NODE, NODE
from lahar_api.node import Node
from lahar_operator.hypernodes.discovery import discover
from lahar_operator.hypernodes.settings import DiscoverySettings
from lahar_operator.reconciling import Context, Host, Outcome

log = logging.getLogger(__name__)

ALL_TREES = "*"
SETTLE_SECONDS = 0.5  # Nodes join and are labelled in bursts, and each pass reads them all.


class Discovery:
    def __init__(self, host: Host, settings: DiscoverySettings) -> None:
        self._passes = host.control("hypernodes", HYPER_NODE, self._reconcile, follow=False)
        host.listen(NODE, self._on_node)
        host.listen(HYPER_NODE, self._on_hyper_node)
        self.configure(settings)

    def configure(self, settings: DiscoverySettings) -> None:
        for warning in settings.warnings:
            log.warning("Discovery: %s", warning)
        self._settings = settings
        self._passes.enqueue(ALL_TREES)

    def _reconcile(self, _: str, context: Context) -> Outcome:
        return Outcome(discover(self._settings, context.store))

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if not (old and new and old.metadata.labels == new.metadata.labels):
            self._passes.enqueue(ALL_TREES, within=SETTLE_SECONDS)

    def _on_hyper_node(self, old: HyperNode | None, new: HyperNode | None) -> None:
        if not (old and new and (old.spec, old.metadata.labels) == (new.spec, new.metadata.labels)):
            self._passes.enqueue(ALL_TREES, within=SETTLE_SECONDS)
