"""Warns of DeviceTaintRules, which the scheduler does not apply."""

import asyncio
import logging
from collections.abc import Callable

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.changes import Event
from lahar_kube.client import Client
from lahar_kube.errors import ApiError

log = logging.getLogger(__name__)

LOOK_SECONDS = 60
# Which of these a cluster serves, if any, depends on its version and its feature gates.
_KINDS = [
    Kind(f"resource.k8s.io/{version}", "DeviceTaintRule", "devicetaintrules", Object, namespaced=False)
    for version in ("v1", "v1beta2", "v1alpha3")
]
_WARNING = (
    "Lahar does not apply DeviceTaintRules, and may give its pods the devices that this one taints."
    " To keep them away, cordon the nodes, or have the driver taint the devices in its ResourceSlices"
)


class TaintRules:
    def __init__(self, client: Client, record: Callable[[Event], None]) -> None:
        self._client, self._record = client, record
        self._logged: set[str] = set()

    async def run(self) -> None:
        while True:
            await self.warn()
            await asyncio.sleep(LOOK_SECONDS)

    async def warn(self) -> None:
        """A rule is logged once. Its event is repeated, because events expire."""
        for kind in _KINDS:
            try:
                rules = await self._client.list(kind)
            except ApiError as error:
                # Most clusters lack the kind, and an older role may not list it. The informers report an outage.
                log.debug("Cannot list DeviceTaintRules as %s: status %s", kind.api_version, error.status)
                continue
            for rule in rules:
                self._record(Event(kind, rule, "NotApplied", _WARNING, warning=True))
                if rule.metadata.uid not in self._logged:
                    log.warning("DeviceTaintRule %s: %s", rule.key, _WARNING)
            self._logged = {rule.metadata.uid for rule in rules}
            return
