"""The HTTPS server that the API server sends its reviews to."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from aiohttp import web

from lahar_api.limits import MAX_REVIEW_BYTES
from lahar_api.meta import Json
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_webhooks.admission import Admission
from lahar_webhooks.certificates import Certificate
from lahar_webhooks.findings import Finding, unreadable
from lahar_webhooks.options import Options
from lahar_webhooks.registration import TIMEOUT_SECONDS, Webhook, webhooks
from lahar_webhooks.reviews import Request, Review, Verdict, answer, try_again

log = logging.getLogger(__name__)

_reviews = msgspec.json.Decoder(Review)


@asynccontextmanager
async def serve(
    client: Client, certificate: Certificate, *, host: str, port: int, options: Options
) -> AsyncIterator[ssl.SSLContext]:
    """Answer reviews while the block runs. A renewed certificate can be loaded into the context that it gets."""
    admission = Admission(client, options)
    application = web.Application(client_max_size=MAX_REVIEW_BYTES)
    for webhook in webhooks(options):
        application.router.add_post(webhook.path, partial(_respond, admission, webhook))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.load_into(context)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=TIMEOUT_SECONDS)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, ssl_context=context, backlog=1024).start()
        yield context
    finally:
        await runner.cleanup()


async def _respond(admission: Admission, webhook: Webhook, http: web.Request) -> web.Response:
    try:
        request = _reviews.decode(await http.read()).request
    except (ValueError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"not an AdmissionReview: {error}") from error
    review = await _review(admission, webhook, request)
    return web.Response(body=msgspec.json.encode(review), content_type="application/json")


async def _review(admission: Admission, webhook: Webhook, request: Request) -> Json:
    try:
        # Answer with the cause, before the API server gives up without one.
        async with asyncio.timeout(TIMEOUT_SECONDS - 1):
            return answer(request, await webhook.handle(admission, request))
    except msgspec.ValidationError as error:
        return answer(request, Verdict([unreadable(error)]))
    except RecursionError:
        return answer(request, Verdict([Finding("", "the object is nested too deeply")]))
    except TimeoutError:
        return try_again(request, "Lahar could not check it: the API server did not answer in time")
    except ApiError as error:
        log.warning("Could not check a %s: %s", webhook.kind.name, error)
        cause = f"Lahar could not check it: {error}"
        return try_again(request, cause) if error.transient else answer(request, Verdict([Finding("", cause)]))
