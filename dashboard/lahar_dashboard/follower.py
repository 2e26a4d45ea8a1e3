"""Keeps one kind in the store for a person who may have few rights, a bad link, and a login that expires."""

import asyncio
import time

from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_client.connection import in_words
from lahar_dashboard.events import EVENT
from lahar_dashboard.sight import POLL_SECONDS, Feed
from lahar_kube.backoff import backoff
from lahar_kube.client import Client
from lahar_kube.errors import ApiError
from lahar_kube.informer import Informer
from lahar_kube.store import Store

# A quiet watch cannot be told from a dead one, so each is short, and the next one proves the link and the credentials.
WATCH_SECONDS = 6
# The API server has no cache of events, so etcd searches its history for each new watch of them.
EVENT_WATCH_SECONDS = 60
GRACE_SECONDS = 4
ASK_AGAIN_SECONDS = 30  # For a kind that is forbidden or absent.


class Follower(Informer):
    def __init__(self, client: Client, store: Store, kind: Kind[Object], namespace: str, *, try_all: bool) -> None:
        """With `try_all` it follows all namespaces if it may, and otherwise the given one."""
        super().__init__(client, store, kind)
        self._scopes = list(dict.fromkeys(["", namespace] if try_all else [namespace]))
        self._namespace = self._scopes[0]
        self._watch_seconds = EVENT_WATCH_SECONDS if kind is EVENT else WATCH_SECONDS
        self._version = ""
        self._refusal = 0  # The status with which its first list was refused.
        self._polled = False
        self._failures = 0

    @property
    def feed(self) -> Feed:
        if not self.listed.is_set():
            if self._refusal:
                return Feed(self.kind, "absent" if self._refusal == 404 else "forbidden")
            return Feed(self.kind, "loading", self.problem)
        is_silent = time.monotonic() - self._active_at > self._watch_seconds + GRACE_SECONDS
        problem = self.problem or ("the cluster has stopped answering" if is_silent else "")
        only_in = self._namespace if self._namespace != self._scopes[0] else ""
        return Feed(self.kind, "polled" if self._polled else "watched", problem, only_in)

    async def run(self) -> None:
        while True:
            try:
                self._version = self._version or await self._list()
                await self._watch()
            except ApiError as error:
                await self._recover(error)
            except UserError as error:  # The kubeconfig was read again, and is of no use just now.
                await self._retry_after(str(error))

    async def _list(self) -> str:
        version = ""
        async for page in self._client.pages(self.kind, namespace=self._namespace):
            self.note(self.problem)  # A long list is no silence.
            self.take_page(page, is_first=not version)
            version = page.version
        return version

    async def _watch(self) -> None:
        opened = time.monotonic()
        watch = self._client.watch(self.kind, self._version, namespace=self._namespace, seconds=self._watch_seconds)
        async for events in watch:
            self.note()
            self._polled = False
            for event in events:
                self._take(event)
        self._failures = 0
        await asyncio.sleep(opened + 0.1 - time.monotonic())  # A server that is shutting down ends each at once.

    async def _recover(self, error: ApiError) -> None:
        is_forbidden = error.status == 403 and not error.anonymous
        if self._must_list_again(error):
            self._version = ""
            await self._retry_after(self.problem)
        elif is_forbidden and self._version:  # It was the watch.
            self._polled, self._version = True, ""
            await asyncio.sleep(POLL_SECONDS)
        elif self.listed.is_set() or not (is_forbidden or error.status == 404):
            await self._retry_after(in_words(error), error.retry_after)
        elif self._namespace != self._scopes[-1]:
            self._namespace = self._scopes[-1]
        else:
            self._refusal, self._namespace = error.status, self._scopes[0]
            await asyncio.sleep(ASK_AGAIN_SECONDS)

    async def _retry_after(self, problem: str, seconds: float = 0) -> None:
        self.note(problem)
        self._failures += 1
        await asyncio.sleep(max(seconds, backoff(self._failures, first=0.05, longest=2)))
