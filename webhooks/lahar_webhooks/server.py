"""The HTTPS server that the API server sends its reviews to."""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from aiohttp import web
from prometheus_client import Histogram

from lahar_api.findings import Finding, unreadable
from lahar_api.limits import MAX_REVIEW_BYTES
from lahar_api.meta import Json, key_of
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_kube.internal_errors import error_counter
from lahar_webhooks.admission import Admission
from lahar_webhooks.certificates import Certificate
from lahar_webhooks.options import Options
from lahar_webhooks.pacing import Pacer
from lahar_webhooks.registration import TIMEOUT_SECONDS, Webhook, webhooks
from lahar_webhooks.reviews import Request, Review, Verdict, answer, try_again

log = logging.getLogger(__name__)

REVIEWS = Histogram(
    "lahar_admission_seconds",
    "Reviews, by how they ended: allowed, refused, or failed for want of the API server.",
    ["resource", "webhook", "result"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, TIMEOUT_SECONDS),
)
_ERRORS = error_counter("webhooks")
# While a change of options rolls out, a replica is asked for what only the others have registered.
_EVERYTHING = Options(namespace_queues=True, pods=True, queue_gate=True)

_reviews = msgspec.json.Decoder(Review)


@asynccontextmanager
async def serve(
    client: Client,
    certificate: Certificate,
    *,
    host: str,
    port: int,
    options: Options,
    is_stopping: Callable[[], bool] = lambda: False,
) -> AsyncIterator[ssl.SSLContext]:
    """Answer reviews while the block runs. A renewed certificate can be loaded into the context that it gets.

    While it `is_stopping`, each answer is the last on its connection.
    """
    admission, pacer = Admission(client, options), Pacer()

    async def respond(webhook: Webhook, http: web.Request) -> web.Response:
        response = await _respond(admission, pacer, webhook, http)
        if is_stopping():
            response.force_close()
        return response

    application = web.Application(client_max_size=MAX_REVIEW_BYTES)
    for path, webhook in {each.path: each for each in webhooks(_EVERYTHING)}.items():
        application.router.add_post(path, partial(respond, webhook))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.load_into(context)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=TIMEOUT_SECONDS)
    await runner.setup()
    following = asyncio.create_task(admission.follow_configuration())
    try:
        await web.TCPSite(runner, host, port, ssl_context=context, backlog=1024).start()
        yield context
    finally:
        following.cancel()
        await runner.cleanup()


async def _respond(admission: Admission, pacer: Pacer, webhook: Webhook, http: web.Request) -> web.Response:
    try:
        body = await http.read()
        request = _reviews.decode(body).request
    except (ValueError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"not an AdmissionReview: {error}") from error
    except ConnectionError as error:  # The API server has given up, or has stopped.
        raise web.HTTPBadRequest(text="the request was cut off") from error
    started = time.monotonic()
    with _ERRORS.count_exceptions():
        review = await _review(admission, webhook, request, pacer.wait_for(request.namespace, body, started))
    code = review["response"].get("status", {}).get("code")
    result = "allowed" if code is None else "failed" if code == 429 else "refused"
    REVIEWS.labels(webhook.kind.resource, webhook.verb, result).observe(time.monotonic() - started)
    if result == "refused" and not request.dry_run:
        # Not why: a refusal may quote the object, and that may hold a secret.
        key = key_of(request.namespace, request.name)
        fields = {"kind": webhook.kind.name, "object": key, "decision": "Refused"}
        author = request.user_info.username
        log.info("%s %s: Refused: a request by %s", webhook.kind.name, key, author, extra={"fields": fields})
    return web.Response(body=msgspec.json.encode(review), content_type="application/json")


async def _review(admission: Admission, webhook: Webhook, request: Request, wait: float | None) -> Json:
    if wait is None:
        return try_again(request, "Lahar is checking other large objects of this namespace")
    try:
        # Answer with the cause, before the API server gives up without one.
        async with asyncio.timeout(TIMEOUT_SECONDS - 1):
            if wait:
                await asyncio.sleep(wait)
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
