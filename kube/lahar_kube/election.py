"""Elects one leader by a Lease. Each process times the Lease on its own clock, so clocks need not agree."""

import asyncio
import logging
import math
import secrets
import socket
from datetime import UTC, datetime

from prometheus_client import Gauge

from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Json, Model, Object, key_of
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_kube.fence import Fence, uptime

log = logging.getLogger(__name__)

LEADER = Gauge("lahar_leader", "1 in the process that runs the controllers and the scheduler.")

NAME = "lahar"
POLL_SECONDS = 0.5
# Of the Lease's duration. The rest lets the leader's last writes land before a standby looks at the cluster.
WRITING_SHARE = 2 / 3
RENEWAL_SHARE = 2 / 15


class LeaseSpec(Model, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    lease_transitions: int = 0


class Lease(Object, frozen=True):
    spec: LeaseSpec = LeaseSpec()


LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases", Lease)


class Election:
    """`client` is for the Lease alone. All other writes go through `fence`, which is open only while we lead."""

    def __init__(self, client: Client, namespace: str, seconds: int) -> None:
        self.fence = Fence(open_until=-math.inf)
        self.problem = "the Lease has not been read yet"
        self._client = client
        self._namespace = namespace
        self._key = key_of(namespace, NAME)
        self._seconds = seconds
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._seen: Lease | None = None
        self._seen_at = 0.0

    async def win(self) -> None:
        while True:
            try:
                async with asyncio.timeout(self._seconds * WRITING_SHARE):
                    if await self._try_to_win():
                        log.info("Leading as %s, by the Lease %s", self._identity, self._key)
                        return
            except (ApiError, TimeoutError) as error:
                self._note(error)
            await asyncio.sleep(POLL_SECONDS)

    async def hold(self) -> None:
        """Renew the Lease until cancelled. Raise UserError once another has had it: only a fresh start is safe then.

        A late renewal is no loss. The fence is closed meanwhile, and a Lease that still names us was nobody else's.
        """
        pause = self._seconds * RENEWAL_SHARE
        while True:
            await asyncio.sleep(min(POLL_SECONDS, pause) if self.problem else pause)
            try:
                # A request that hangs must leave time for another.
                async with asyncio.timeout(2 * pause):
                    lease = await self._read()
                    if lease and lease.spec.holder_identity != self._identity:
                        raise self._lost(f"{lease.spec.holder_identity or 'nobody'} holds it now")
                    if not lease and self.fence.seconds_left <= 0:
                        raise self._lost("it has been deleted")
                    await self._claim(lease)
            except (ApiError, TimeoutError) as error:
                self._note(error)

    async def resign(self) -> None:
        """Stop writing and, if nothing is still on its way, hand the Lease over at once. Cancel `hold` first."""
        if self.fence.seconds_left <= 0 or not await self.fence.close(patience=1.5):
            return
        try:
            async with asyncio.timeout(2):
                lease = await self._read()
                if lease and lease.spec.holder_identity == self._identity:
                    await self._write(lease, {"holderIdentity": ""})
        except (ApiError, TimeoutError) as error:
            self._note(error)

    async def _try_to_win(self) -> bool:
        lease = await self._read()
        if lease and (not self._seen or lease.metadata.resource_version != self._seen.metadata.resource_version):
            holder = lease.spec.holder_identity
            if holder and (not self._seen or holder != self._seen.spec.holder_identity):
                log.info("Standing by while %s leads", holder)
            self._seen, self._seen_at = lease, uptime()
        # Also if the Lease has been deleted: its holder may not know yet.
        held = self._seen is not None and self._seen.spec.holder_identity not in ("", self._identity)
        if held and self._seen and uptime() < self._seen_at + self._seen.spec.lease_duration_seconds:
            self.problem = ""
            return False
        try:
            await self._claim(lease)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return self.fence.seconds_left > 0

    async def _claim(self, lease: Lease | None) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Json = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if not lease or lease.spec.holder_identity != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": lease.spec.lease_transitions + 1 if lease else 0}
        sent_at = uptime()
        await self._write(lease, spec)
        self.fence.open_until = sent_at + self._seconds * WRITING_SHARE
        self.problem = ""

    async def _read(self) -> Lease | None:
        return await self._client.get(LEASE, self._key)

    async def _write(self, lease: Lease | None, spec: Json) -> None:
        if lease:
            unchanged = {"resourceVersion": lease.metadata.resource_version}
            await self._client.patch(LEASE, self._key, {"metadata": unchanged, "spec": spec})
        else:
            await self._client.create(LEASE, {"metadata": {"name": NAME, "namespace": self._namespace}, "spec": spec})

    def _note(self, error: Exception) -> None:
        problem = f"cannot use the Lease {self._key}: {str(error) or 'no reply in time'}"
        if problem != self.problem:
            log.warning("Will keep trying: %s", problem)
        self.problem = problem

    def _lost(self, why: str) -> UserError:
        self.fence.open_until = -math.inf
        return UserError(f"lost the Lease {self._key}: {why}")
