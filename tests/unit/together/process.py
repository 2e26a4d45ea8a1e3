"""The operator's own controllers, scheduler, writer and store, behind a bad network."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, field

import msgspec

from lahar_api import kinds
from lahar_kube.client import Client
from lahar_kube.decoding import convert
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_operator.assembly import SUBJECTS
from lahar_operator.runtime import Runtime
from lahar_operator.scheduling.host import SchedulerHost
from tests.unit.together.objects import key_in

_KINDS = {kind.resource: kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)}


@dataclass
class Weather:
    latency: float = 0.005  # The longest that a request or a reply takes.
    refused: float = 0  # The share of requests that get 429 or 500 and have no effect.
    lost: float = 0  # The share that take effect, and whose reply is lost or is a 500.
    repeated: float = 0  # The share of events that come again later.
    barred_node: str = ""  # Binds to it are refused, and so are pods that are created on it.
    lags: dict = field(default_factory=dict)  # The longest that an event takes, by kind.


class Link(Client):
    def __init__(self, world):
        self._world = world

    async def request(self, method, path, body=None, *, params=None, content_type=""):
        dice, weather = self._world.dice, self._world.weather
        await asyncio.sleep(dice.uniform(0, weather.latency))
        if dice.random() < weather.refused:
            raise ApiError(dice.choice([429, 500, 500]), "Injected", "refused")
        try:
            if params and params.get("dryRun"):
                named = body | {"metadata": body["metadata"] | {"name": "dry-run"}}
                return msgspec.json.encode(self._world.admit(named))
            return msgspec.json.encode(self._serve(method, path, msgspec.json.decode(msgspec.json.encode(body))))
        finally:
            if not asyncio.current_task().cancelling():
                await asyncio.sleep(dice.uniform(0, weather.latency))
            if dice.random() < weather.lost:
                raise ApiError(dice.choice([NO_REPLY, 500]), "Injected", "the reply is lost")

    def _serve(self, method, path, body):
        objects, (_, root, *parts) = self._world.objects, path.split("/")
        group, parts = (f".{parts[0]}", parts[2:]) if root == "apis" else ("", parts[1:])
        plural, name, part, *_ = (*(parts[2:] if parts[0] == "namespaces" else parts), "", "")
        kind = _KINDS[plural + group]
        if kind is kinds.EVENT:
            return body
        if part == "binding":
            if body["target"]["name"] == self._world.weather.barred_node:
                raise ApiError(403, "Forbidden", "a policy bars this node")
            return objects.bind(name, body["metadata"]["uid"], body["target"]["name"])
        if kind is kinds.POD and method == "POST":
            if body["spec"].get("nodeName") == self._world.weather.barred_node:
                raise ApiError(403, "Forbidden", "a policy bars this node")
            body = self._world.admit(body)
        if method == "DELETE":
            guards = body["preconditions"]
            return objects.delete(kind, name, guards.get("uid"), guards.get("resourceVersion"))
        if method == "PATCH":
            return objects.patch(kind, name, body)
        return objects.create(kind, body) if method == "POST" else objects.get(kind, name)


class Process:
    """Events keep their order for one object, as a watch has them, and for nothing else."""

    def __init__(self, world):
        self._world, self._coming = world, defaultdict(deque)
        runtime = Runtime(Link(world), frozenset({"volcano"}), None)
        for subject in SUBJECTS:
            subject.install(runtime)
        self._host = SchedulerHost(runtime, None, queue_gates=False, direct_start=world.direct_start)
        self._host._set_policy(world.policy)
        self.store, self.kinds = runtime.store, list(runtime._informers)
        world.objects.listeners.append(self._on_change)
        for kind in world.dice.sample(self.kinds, len(self.kinds)):
            self.relist(kind)
        self._tasks = [world.clock.create_task(loop()) for loop in (runtime.writer.run, *runtime._loops)]
        for task in self._tasks:
            task.add_done_callback(lambda task: task.cancelled() or world.clock.fail(task.exception()))

    @property
    def scheduler(self):
        return self._host._scheduler

    def kill(self):
        if self._on_change in (listeners := self._world.objects.listeners):
            listeners.remove(self._on_change)
        self._coming.clear()
        for task in asyncio.all_tasks(self._world.clock):
            task.cancel()

    def relist(self, kind):
        """As after a watch has expired: the events that were on their way never come."""
        self._world.clock.call_soon(self._list, kind)

    def _list(self, kind):
        for subject in [subject for subject in self._coming if subject[0] is kind]:
            del self._coming[subject]
        documents = self._world.objects.all(kind)
        for document in documents:
            self.store.put(kind, convert(kind, document))
        self.store.keep_only(kind, set(map(key_in, documents)), self._world.objects.version)

    def _on_change(self, kind, old, new):
        if kind in self.kinds:
            world, subject = self._world, (kind, key_in(new or old))
            self._coming[subject].append((self.store.put if new else self.store.remove, convert(kind, new or old)))
            world.clock.call_later(world.dice.uniform(0, world.weather.lags.get(kind, 0.005)), self._deliver, subject)

    def _deliver(self, subject):
        if events := self._coming.get(subject):
            world, (feed, obj) = self._world, events.popleft()
            feed(subject[0], obj)
            if world.dice.random() < world.weather.repeated:
                world.clock.call_later(world.dice.uniform(0, 3), feed, subject[0], obj)
