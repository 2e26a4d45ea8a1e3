"""A user's requests to the cluster, and their errors in the user's terms. It is slow to import."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Object, key_of
from lahar_api.wording import did_you_mean
from lahar_kube.client import Client, path_of
from lahar_kube.credentials import Credentials
from lahar_kube.errors import NO_REPLY, ApiError

T = TypeVar("T", bound=Object)
R = TypeVar("R")


class NotFound(UserError):
    pass


@dataclass(frozen=True)
class Connection:
    client: Client
    namespace: str  # Empty for all.
    warn: Callable[[str], None]

    async def find(self, kind: Kind[T], name: str) -> T | None:
        return await self.client.get(kind, key_of(self.namespace if kind.namespaced else "", name))

    async def require(self, kind: Kind[T], name: str) -> T:
        if found := await self.find(kind, name):
            return found
        raise await self.not_found(kind, name)

    async def all(self, kind: Kind[T], *, labels: str = "") -> list[T]:
        return await self.client.list(kind, namespace=self.namespace, labels=labels)

    async def check_listable(self, kind: Kind[Object], *, labels: str = "") -> bool:
        """Raise the ApiError that listing would, at little cost. It returns True, for `if_allowed`."""
        path = path_of(kind, namespace=self.namespace)
        await self.client.request("GET", path, params={"limit": "1", "labelSelector": labels})
        return True

    async def not_found(self, kind: Kind[Object], name: str) -> NotFound:
        """Return the error for a missing object, with the names that may have been meant."""
        names = [each.metadata.name for each in await if_allowed(self.all(kind)) or ()]
        place = f" in namespace {self.namespace}" if kind.namespaced and self.namespace else ""
        longer = [each for each in names if name in each]
        hint = did_you_mean(name, names, likeness=0.6, most=3) or did_you_mean(name, longer, likeness=0, most=3)
        return NotFound(f'{kind.name.lower()} "{name}" not found{place}{hint}')


@asynccontextmanager
async def connect(
    credentials: Credentials, namespace: str, on_warning: Callable[[str], None]
) -> AsyncIterator[Connection]:
    """An ApiError that nothing inside handles comes out as a UserError of one line."""
    try:
        async with Client(credentials) as client:
            client.on_warning = lambda header: _pass_on_warnings(header, on_warning)
            yield Connection(client, namespace, on_warning)
    except ApiError as error:
        raise UserError(in_words(error)) from error


async def if_allowed(request: Awaitable[R]) -> R | None:
    """For what only adds to an answer, so that a user with few rights still gets the rest."""
    try:
        return await request
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def if_available(request: Awaitable[R]) -> R | None:
    """Like `if_allowed`, for a kind that a cluster may not serve."""
    try:
        return await if_allowed(request)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def in_words(error: ApiError) -> str:
    if error.status == NO_REPLY:
        return f"cannot reach the cluster: {error.message}"
    if error.status == 401:
        return "the cluster does not accept your credentials; they may have expired, so log in again"
    if error.anonymous:
        return "your kubeconfig gave no credentials; your login may have expired, so log in again"
    if error.lacks_right:
        return f"you lack a right: {error.message.partition(' is forbidden: ')[2] or error.message}"
    if error.status == 404 and not error.absent:
        return "this cluster lacks Lahar's CRDs: install Lahar there, or switch to another context"
    return error.message


def _pass_on_warnings(header: str, on_warning: Callable[[str], None]) -> None:
    for quoted in re.findall(r'"((?:[^"\\]|\\.)*)"', header):
        on_warning(re.sub(r"\\(.)", r"\1", quoted))
