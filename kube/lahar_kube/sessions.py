"""HTTP sessions that reach the API server, directly or through the proxy that the credentials name."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import aiohttp

from lahar_api.errors import UserError
from lahar_kube.credentials import Credentials

_SOCKS_SCHEMES = ("socks5", "socks5h")


def open_session(
    credentials: Credentials,
    headers: Mapping[str, str],
    *middlewares: aiohttp.ClientMiddlewareType,
    request_class: type[aiohttp.ClientRequest] = aiohttp.ClientRequest,
) -> aiohttp.ClientSession:
    """Each has connections of its own, without a limit, so no request waits for another."""
    proxy = credentials.proxy
    connector: aiohttp.TCPConnector
    if proxy and urlsplit(proxy).scheme in _SOCKS_SCHEMES:
        connector, proxy, middlewares = _socks_connector(proxy, credentials), None, (*middlewares, _socks_errors)
    else:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=60)
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=headers,
        proxy=proxy,
        middlewares=middlewares,
        request_class=request_class,
    )


def _socks_connector(proxy: str, credentials: Credentials) -> aiohttp.TCPConnector:
    from aiohttp_socks import ProxyConnector  # Slow to import, and seldom needed.

    if credentials.server_name not in (None, "", urlsplit(credentials.server).hostname):
        raise UserError("cannot use tls-server-name with a SOCKS proxy: put that name in the kubeconfig's server")
    url = urlsplit(proxy)._replace(scheme="socks5")
    try:
        url = url if url.port else url._replace(netloc=f"{url.netloc}:1080")
        # As with kubectl, it is the proxy that resolves the server's name.
        return ProxyConnector.from_url(url.geturl(), rdns=True, limit=0, keepalive_timeout=60)
    except ValueError as error:
        raise UserError(f"cannot use the URL of the SOCKS proxy: {error}") from error


async def _socks_errors(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """The library's errors are not aiohttp's, and so would not be taken for a connection that failed."""
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    try:
        return await send(request)
    except (ProxyError, ProxyConnectionError, ProxyTimeoutError, EOFError) as error:
        raise aiohttp.ClientConnectionError(f"through the SOCKS proxy: {error}") from error
