"""When the accounts are written. The clock is virtual."""

from types import SimpleNamespace

from lahar_api.kinds import POD
from lahar_kube.store import Store
from lahar_operator.accounts.controller import Accountant
from tests.unit.operator.accounts.test_counting import pod
from tests.unit.together.clock import Clock


class EmptyServer:
    async def request(self, *_, **__):
        return b'{"metadata": {}}'

    async def apply(self, changes):
        return []


def test_ends_share_one_write_as_the_next_second_begins():
    clock, store, written = Clock(), Store(), []
    host, server = SimpleNamespace(store=store, scheduler_names=frozenset({"volcano"})), EmptyServer()
    accountant = Accountant(host, server, server, "lahar", 13, lambda: written.append(round(clock.time(), 1)))
    store.listen(POD, accountant.on_pod)
    for name in "abcd":
        store.put(POD, pod(name))
    clock.advance(0.4)
    running = clock.create_task(accountant.run())
    for name, ends_at in ("a", 3.2), ("b", 3.9), ("c", 4.5):
        clock.call_at(ends_at, store.remove, POD, store.get(POD, f"ns/{name}"))
    clock.advance(40)
    running.cancel()
    clock.close()
    assert written == [0.4, 4.0, 5.0, 35.0]
