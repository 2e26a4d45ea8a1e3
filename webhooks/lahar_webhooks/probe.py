"""Whether admission works from end to end, through the API server."""

import asyncio
import logging

from lahar_api.kinds import QUEUE
from lahar_api.queue import Queue
from lahar_kube.client import Client
from lahar_kube.errors import ApiError

log = logging.getLogger(__name__)

_NAME = "lahar-admission-probe"


async def admission_works(client: Client) -> bool:
    """Try a good queue and a bad one, as dry runs.

    The API server takes up each of the two configurations a moment after it is written. Until then it calls
    nobody, or an address where nobody listens any more.
    """
    good, bad = await asyncio.gather(_dry_run(client, parent=""), _dry_run(client, parent=_NAME))
    defaults = isinstance(good, Queue) and good.spec.reclaimable is True
    refuses = isinstance(bad, ApiError) and "cannot use itself as parent" in bad.message
    if isinstance(good, ApiError):
        log.debug("Admission does not work yet: %s", good)
    return defaults and refuses


async def _dry_run(client: Client, parent: str) -> Queue | ApiError:
    body = {"metadata": {"name": _NAME}, "spec": {"parent": parent}}
    try:
        return await client.create(QUEUE, body, params={"dryRun": "All"})
    except ApiError as error:
        return error
