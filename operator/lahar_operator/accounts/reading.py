"""What a new leader reads to go on where the last one stopped."""

import asyncio
import logging
import re
from collections.abc import Mapping
from contextlib import aclosing, suppress
from datetime import date
from typing import TypeVar

from lahar_api.accounts import DAY, PAGE, Page, day_label, page_in
from lahar_api.kinds import CONFIG_MAP, Kind
from lahar_api.meta import Object
from lahar_kube.client import Client, decode_page, path_of
from lahar_kube.decoding import decode
from lahar_kube.errors import ApiError
from lahar_kube.store import version_of
from lahar_operator.accounts.ledger import Ledger, day_of

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_QUIET_SECONDS = 0.5  # Where nothing happens, a watch gives no sign that it has caught up other than a pause.
_LONGEST_CATCH_UP_SECONDS = 30
_ATTEMPTS = 5
# Only the wording of its refusal tells how far back the API server remembers.
_OLDEST_VERSION = re.compile(r"too old resource version: \d+ \((\d+)\)")


async def pages_before(client: Client, namespace: str, day: date) -> tuple[Object, ...]:
    """Return only their metadata."""
    path, selector = path_of(PAGE, namespace=namespace), {"labelSelector": f"{DAY}<{day_label(day)}"}
    return decode_page(CONFIG_MAP, await client.request("GET", path, params=selector, accept=_METADATA_ONLY)).objects


async def read_ledger(client: Client, namespace: str, now: float) -> tuple[Ledger, Mapping[str, str]]:
    """Return the latest day, and how far the watches of its writer had come."""
    # The last leader's clock may have been past midnight, but a page from further ahead must not stop all counting.
    days = [each.metadata.labels[DAY] for each in await pages_before(client, namespace, day_of(now + 2 * 86400))]
    pages: list[Page] = []
    damaged = []
    for stored in await client.list(PAGE, namespace=namespace, labels=f"{DAY}={max(days)}") if days else ():
        try:
            pages.append(page_in(stored))
        except ValueError as error:
            log.warning("Accounts: %s; it is left as it is, and counting goes on from now", error)
            number = stored.metadata.name.rpartition("-")[2]
            damaged.append(int(number) if number.isdecimal() else 0)
    ledger = Ledger(pages, now)
    if damaged:
        ledger.pass_over(max(damaged), now)
    latest = max(pages, key=lambda page: (page.all_through, bool(page.resource_versions)), default=None)
    return ledger, latest.resource_versions if latest else {}


async def deleted_since(client: Client, kind: Kind[T], versions: Mapping[str, str]) -> list[T]:
    """Return the last state of the objects deleted since then, as far as the API server still remembers them.

    It remembers about a minute at least, which is enough for a failover, but nothing from before its own start.
    """
    deleted: dict[str, T] = {}
    present = 0

    async def read_to_the_present(version: str) -> bool:
        nonlocal present
        if not present:  # Only once: during another list, a busy API server would forget its oldest version too.
            listed = await client.request("GET", path_of(kind), params={"limit": "1"}, accept=_METADATA_ONLY)
            present = int(decode_page(kind, listed).version)
        async with asyncio.timeout(None) as pause, aclosing(client.watch(kind, version)) as watch:
            async for events in watch:
                for obj in (decode(kind, event.object) for event in events if event.type == "DELETED"):
                    if isinstance(obj, kind.model):
                        deleted[obj.metadata.uid] = obj
                if events and version_of(decode(kind, events[-1].object)) >= present:
                    return True  # The informer shows the rest.
                pause.reschedule(asyncio.get_running_loop().time() + _QUIET_SECONDS)
        return False

    version = versions.get(kind.resource, "")
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_CATCH_UP_SECONDS):
            for _ in range(_ATTEMPTS if version else 0):
                try:
                    if await read_to_the_present(version):
                        break
                except ApiError as error:
                    if oldest := _OLDEST_VERSION.search(error.message):
                        version = oldest[1]
    return list(deleted.values())
