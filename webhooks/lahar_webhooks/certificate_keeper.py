"""Keeps the Secret, the registration and the served certificate in step. Each replica does so by itself."""

import asyncio
import logging
import ssl
import time
from datetime import UTC, datetime
from typing import TypeVar

from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Json, Model, Object, key_of
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_webhooks.certificates import EXPIRY, Certificate, issue_certificate
from lahar_webhooks.options import Options
from lahar_webhooks.registration import NAME, Service, Url, configurations
from lahar_webhooks.rotation import SETTLE_SECONDS, bundle_for, is_due

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)

OWN_SECRET = "lahar-webhooks-tls"
POLL_SECONDS = 5.0
_KEYS = ("ca.crt", "tls.crt", "tls.key")


class _Secret(Object, frozen=True):
    data: dict[str, bytes] = {}


class _ClientConfig(Model, frozen=True):
    ca_bundle: bytes = b""


class _Entry(Model, frozen=True):
    client_config: _ClientConfig


class _Configuration(Object, frozen=True):
    webhooks: tuple[_Entry, ...] = ()


_SECRET = Kind("v1", "Secret", "secrets", _Secret)
_CONFIGURATIONS = [
    Kind("admissionregistration.k8s.io/v1", name, name.lower() + "s", _Configuration, namespaced=False)
    for name in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
]


class Keeper:
    """It fills in objects that the chart made, and creates none: so nothing comes back after an uninstall."""

    def __init__(self, client: Client, address: Url | Service, options: Options, *, given_secret: str = "") -> None:
        self.problem = "the certificate has not been read yet"
        self.served: Certificate | None = None  # Set once the API server trusts it.
        self._client = client
        self._address = address
        self._options = options
        self._issues = not given_secret
        self._key = key_of(client.credentials.namespace, given_secret or OWN_SECRET)
        self._host = address.host
        self._trusted: Certificate | None = None
        self._trusted_at = 0.0

    async def first_certificate(self) -> Certificate:
        while True:
            try:
                return await self._certificate()
            except (ApiError, UserError) as error:
                self._note(error)
            await asyncio.sleep(1)

    async def keep(self, context: ssl.SSLContext) -> None:
        while True:
            try:
                await self._register()
            except (ApiError, UserError) as error:
                self._note(error)
                await asyncio.sleep(1)
                continue
            self.problem = ""
            if self._trusted and self._trusted != self.served:
                await asyncio.sleep(SETTLE_SECONDS)
                self._trusted.load_into(context)
                self.served = self._trusted
                expiry = self.served.leaf.not_valid_after_utc
                EXPIRY.labels(self._key).set(expiry.timestamp())
                log.info("Serving a certificate that is valid until %s", expiry)
            await asyncio.sleep(POLL_SECONDS)

    async def _register(self) -> None:
        # Read before the Secret and written by version, so that a slow replica cannot bring an old bundle back.
        stored = [await self._require(kind, NAME) for kind in _CONFIGURATIONS]
        certificate = await self._certificate()
        trusted_for = time.monotonic() - self._trusted_at if certificate == self._trusted else 0.0
        for position, (kind, configuration) in enumerate(zip(_CONFIGURATIONS, stored, strict=True)):
            bundles = {entry.client_config.ca_bundle for entry in configuration.webhooks}
            bundle = bundle_for(certificate.authority, list(bundles), trusted_for=trusted_for)
            # Rules are written at the start and not compared later: during an upgrade, replicas would fight over them.
            if bundles != {bundle} or not self._trusted:
                webhooks = configurations(self._address, bundle, self._options)[position]["webhooks"]
                await self._client.patch(kind, NAME, {"metadata": _unchanged(configuration), "webhooks": webhooks})
        if certificate != self._trusted:
            self._trusted, self._trusted_at = certificate, time.monotonic()

    async def _certificate(self) -> Certificate:
        secret = await self._require(_SECRET, self._key)
        try:
            certificate = _read(secret)
            certificate.expect_trusted_for(self._host)
            if not (self._issues and is_due(certificate, datetime.now(UTC))):
                return certificate
        except ValueError as error:
            if not self._issues:
                raise UserError(f"cannot use the Secret {self._key}: {error}") from error
        certificate = issue_certificate([self._host])
        data = dict(zip(_KEYS, (certificate.authority, certificate.chain, certificate.key), strict=True))
        await self._client.patch(_SECRET, self._key, {"metadata": _unchanged(secret), "data": data})
        log.info("Issued a certificate for %s into the Secret %s", self._host, self._key)
        return certificate

    async def _require(self, kind: Kind[T], key: str) -> T:
        if found := await self._client.get(kind, key):
            return found
        raise UserError(f"the {kind.name} {key} does not exist")

    def _note(self, error: Exception) -> None:
        is_lost_race = isinstance(error, ApiError) and error.status == 409
        if str(error) != self.problem and not is_lost_race:
            log.warning("Cannot keep admission registered, and will keep trying: %s", error)
        self.problem = str(error)


def _read(secret: _Secret) -> Certificate:
    if missing := [key for key in _KEYS if not secret.data.get(key)]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    return Certificate(*(secret.data[key] for key in _KEYS))


def _unchanged(obj: Object) -> Json:
    return {"resourceVersion": obj.metadata.resource_version}
