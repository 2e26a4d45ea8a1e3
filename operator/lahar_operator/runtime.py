"""The operator: one store, its informers, one writer, and the controllers and the scheduler between them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import TypeVar

from prometheus_client import Gauge
from prometheus_client.registry import Collector

from lahar_api.kinds import Kind
from lahar_api.meta import Object
from lahar_kube.changes import Event
from lahar_kube.client import Client
from lahar_kube.decoding import Malformed
from lahar_kube.informer import BaseInformer, Informer
from lahar_kube.sending import Sender
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.controlling import Controller
from lahar_operator.kopf_session import KopfSession
from lahar_operator.reconciling import Reconciler, StartDirectly

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)

SET_ASIDE = Gauge("lahar_objects_set_aside", "Stored objects that are malformed, and left alone.", ["resource"])


class Runtime:
    """The `Host` that subjects install themselves in, before `run`."""

    def __init__(self, client: Client, scheduler_names: frozenset[str], writes_per_second: float | None) -> None:
        self.scheduler_names = scheduler_names
        self.start_directly: StartDirectly | None = None
        self.collectors: list[Collector] = []
        self.store = Store()
        self.store.on_malformed = self._report_malformed
        self.controllers: dict[str, Controller] = {}
        self.kopf_session = KopfSession(client)
        self._client = client
        self._informers: dict[Kind[Object], BaseInformer] = {}
        self._loops: list[Callable[[], Coroutine[None, None, None]]] = []
        self.writer = Writer(Sender(client, self.store, self._informers.keys()).send, per_second=writes_per_second)

    def watch(self, *kinds: Kind[Object]) -> None:
        for kind in kinds:
            if kind not in self._informers:
                self._add(Informer(self._client, self.store, kind))

    def watch_if_served(self, *kinds: Kind[Object]) -> None:
        warned: set[str] = set()
        for kind in kinds:
            self._add(Informer(self._client, self.store, kind, optional=True, warned=warned))

    def watch_with_kopf(self, *kinds: Kind[Object]) -> None:
        for kind in kinds:
            informer = self.kopf_session.informers[kind] = BaseInformer(self.store, kind)
            self._add(informer)

    def listen(self, kind: Kind[T], listener: Callable[[T | None, T | None], None]) -> None:
        self.watch(kind)
        self.store.listen(kind, listener)

    def control(self, name: str, kind: Kind[Object], reconcile: Reconciler, *, follow: bool = True) -> Controller:
        controller = self.controllers[name] = Controller(name, kind, reconcile, self.store, self.writer)

        def enqueue(old: Object | None, new: Object | None) -> None:
            if changed := new or old:
                controller.enqueue(changed.key)

        if follow:
            self.listen(kind, enqueue)
        self.keep_running(controller.run)
        return controller

    def keep_running(self, loop: Callable[[], Coroutine[None, None, None]]) -> None:
        """Start this loop once every kind has been listed. If it ends, `run` fails."""
        self._loops.append(loop)

    def out_of_sync(self) -> list[str]:
        return [kind.resource for kind, informer in self._informers.items() if not informer.in_sync]

    def dead_parts(self) -> list[str]:
        dead = [
            f"the watch on {kind.resource} is dead" for kind, informer in self._informers.items() if not informer.alive
        ]
        return dead + ["the writer is stuck"] * self.writer.stuck

    async def run(self) -> None:
        """Run until cancelled."""
        informers = self._informers.values()
        self.kopf_session.may_open.set()
        async with asyncio.TaskGroup() as tasks:
            for informer in informers:
                informer.note()
                if isinstance(informer, Informer):
                    tasks.create_task(_for_ever(informer.run))
            for informer in informers:
                await informer.listed.wait()
            log.info(
                "Listed %d objects of %d kinds",
                sum(len(self.store.all(kind)) for kind in self._informers),
                len(informers),
            )
            for loop in (self.writer.run, *self._loops):
                tasks.create_task(_for_ever(loop))

    def _add(self, informer: BaseInformer) -> None:
        kind = informer.kind
        self._informers[kind] = informer
        SET_ASIDE.labels(kind.resource).set_function(lambda: self.store.count_set_aside(kind))

    def _report_malformed(self, kind: Kind[Object], obj: Malformed) -> None:
        log.warning("%s %s is set aside until it is fixed: %s", kind.name, obj.key, obj.error)
        self.writer.record(Event(kind, obj, "Malformed", f"Set aside until it is fixed: {obj.error}", warning=True))


async def _for_ever(loop: Callable[[], Coroutine[None, None, None]]) -> None:
    """A process that lacks one of its loops must end, so that it is started again."""
    await loop()
    raise RuntimeError(f"{loop!r} has ended")
