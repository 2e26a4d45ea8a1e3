"""A namespace whose writes hang or fail delays no other. The clock is virtual."""

import asyncio
import time
from collections import Counter

import pytest

from lahar_api.kinds import POD
from lahar_api.meta import ObjectMeta
from lahar_api.pod import Pod
from lahar_kube.changes import BindPod, Create, Delete, Patch, namespace_of
from lahar_kube.errors import NO_REPLY, ApiError, Outdated
from lahar_kube.flows import Flows
from lahar_kube.lanes import Lane
from lahar_kube.store import Store
from lahar_kube.writer import IN_FLIGHT, ISOLATED_IN_FLIGHT, OVERDUE_SECONDS, QUOTA_CONFLICT_ATTEMPTS, Writer
from lahar_operator.scheduling.backlog import REPORTS_AT_ONCE, Backlog
from tests.unit.together.clock import Clock

PROMPT = 0.01


def creates(namespace, count):
    return [Create(POD, {"metadata": {"namespace": namespace, "name": f"p{n}"}}) for n in range(count)]


def binds(namespace, count):
    return [BindPod(Pod(ObjectMeta(f"p{n}", namespace)), "node") for n in range(count)]


class Bench:
    """Writes but deletes in a namespace whose name begins with "bad" take `seconds`, and end with `error`."""

    def __init__(self, **options):
        self.clock, self.seconds, self.error = Clock(), 30, None
        self.sent, self.in_flight, self.most = Counter(), 0, 0
        self.writer = Writer(self._send, **options)
        self.clock.create_task(self.writer.run())

    async def _send(self, request):
        namespace = namespace_of(request)
        bad = namespace.startswith("bad") and not isinstance(request, Delete)
        self.sent[namespace] += 1
        self.in_flight += 1
        self.most = max(self.most, self.in_flight)
        await asyncio.sleep(self.seconds if bad else PROMPT)
        self.in_flight -= 1
        if bad and self.error:
            raise self.error

    def start(self, changes):
        return self.clock.create_task(self.writer.apply(changes))

    def seconds_for(self, changes):
        async def timed():
            started = time.monotonic()
            assert await self.writer.apply(changes) == []
            return time.monotonic() - started

        task = self.clock.create_task(timed())
        while not task.done():
            self.clock.advance(0.1)
        return task.result()

    def close(self):
        for task in asyncio.all_tasks(self.clock):
            task.cancel()
        self.clock.close()


@pytest.fixture
def bench(request):
    bench = Bench(**getattr(request, "param", {}))
    yield bench
    bench.close()


TROUBLES = {
    "a webhook times out, and is ignored": (1.5, None),
    "a webhook times out": (1.5, ApiError(500, "InternalError", "failed calling webhook")),
    "a webhook is down": (PROMPT, ApiError(500, "InternalError", "failed calling webhook")),
    "a load balancer cuts what hangs": (1, ApiError(NO_REPLY, "NoReply", "cut")),
    "a webhook denies with 429": (PROMPT, ApiError(429, "", 'admission webhook "w" denied the request')),
}


@pytest.mark.parametrize("namespaces", [1, 10])
@pytest.mark.parametrize(("seconds", "error"), TROUBLES.values(), ids=TROUBLES)
def test_other_namespaces_keep_their_pace(bench, namespaces, seconds, error):
    alone = bench.seconds_for(creates("good", 40))
    bench.seconds, bench.error = seconds, error
    for number in range(namespaces):
        bench.start(creates(f"bad{number}", 40))
    bench.clock.advance(1)
    for _ in range(6):
        bench.clock.advance(0.2)
        assert bench.seconds_for(creates("good", 40)) == pytest.approx(alone)


def test_a_write_that_comes_as_the_hang_begins_waits_for_a_moment_at_most(bench):
    for number in range(4):
        bench.start(creates(f"bad{number}", 500))
    bench.clock.advance(PROMPT)
    assert bench.seconds_for(creates("good", 8)) <= OVERDUE_SECONDS + PROMPT


def test_a_pod_can_be_evicted_where_creates_hang(bench):
    bench.start(creates("bad", 500))
    bench.clock.advance(1)
    assert bench.seconds_for([Delete(POD, Pod(ObjectMeta("victim", "bad")))]) == pytest.approx(PROMPT)


@pytest.mark.parametrize("bench", [{"per_second": 100}], indirect=True)
def test_writes_that_wait_behind_a_hang_use_none_of_a_capped_rate(bench):
    bench.start(creates("bad", 1000))
    bench.clock.advance(1)
    assert bench.seconds_for(creates("good", 100)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("namespace", "each", "round_trips"), [("good", PROMPT, 11), ("bad", 0.5, 12)])
def test_one_namespace_alone_has_the_whole_window_however_slow_it_is(bench, namespace, each, round_trips):
    bench.seconds = each
    assert bench.seconds_for(creates(namespace, 10 * IN_FLIGHT)) <= (round_trips + 0.01) * each
    assert bench.most == IN_FLIGHT


@pytest.mark.parametrize("namespaces", [1, 2, 4])
def test_writes_that_hang_take_more_of_the_api_servers_seats_only_as_replies_come(bench, namespaces):
    for number in range(namespaces):
        bench.start(creates(f"bad{number}", 500))
    bench.clock.advance(1)
    seats = []
    for _ in range(3):
        seats.append(bench.in_flight)
        bench.clock.advance(bench.seconds)
    assert seats == [32, 64, 64]


def test_one_late_reply_to_a_healthy_flow_gives_no_seats_to_one_that_hangs():
    flows = Flows()
    flows.add("hung", Lane.NORMAL, range(500), 0)
    hung, _ = flows.take_shared()
    flows.isolate(hung)
    flows.add("healthy", Lane.NORMAL, range(41), 0)
    for _ in range(40):
        flows.finish(flows.take_shared()[0], 0, prompt=True)
    flows.isolate(flows.take_shared()[0])
    assert [flow.key for flow, _ in flows.take_isolated(64)] == ["hung"] * 30


def test_a_namespace_recovers_and_loses_no_write(bench):
    waiting = bench.start(creates("bad", 500))
    bench.clock.advance(29)
    bench.seconds = PROMPT
    bench.clock.advance(2)
    assert (waiting.result(), bench.sent["bad"]) == ([], 500)


def test_an_api_server_that_is_slow_for_everybody_is_not_flooded(bench):
    for number in range(50):
        bench.start(creates(f"bad{number}", 10))
    bench.clock.advance(5)
    assert bench.most == IN_FLIGHT + ISOLATED_IN_FLIGHT


@pytest.mark.parametrize(("others_are_prompt", "backpressure"), [(True, False), (False, True)])
def test_slow_binds_are_backpressure_only_if_nothing_is_prompt(bench, others_are_prompt, backpressure):
    bench.seconds_for(creates("good", 1))
    bench.seconds = 0.3
    for _ in range(40):
        bench.start(binds("bad", 1) + creates("good", others_are_prompt))
        bench.clock.advance(0.05)
    assert bench.writer.backpressure.holds_reports(bench.clock.time()) == backpressure


def test_a_lost_race_on_a_quota_is_tried_again_and_is_no_refusal(bench):
    bench.seconds, bench.error = PROMPT, ApiError(409, "Conflict", "modified", details={"kind": "resourcequotas"})
    lasting = bench.start(creates("bad", 1))
    bench.clock.advance(5)
    assert [type(failure.error) for failure in lasting.result()] == [Outdated]
    assert bench.sent["bad"] == QUOTA_CONFLICT_ATTEMPTS

    passing = bench.start(creates("bad", 1))
    bench.clock.advance(2 * PROMPT)
    bench.error = None
    bench.clock.advance(1)
    assert passing.result() == []


def test_reports_that_hang_hold_up_only_their_own_namespace(bench):
    store = Store()
    backlog = Backlog(store, bench.writer, POD, lambda _, pod: [Patch(POD, pod, {}, status=True)], Lane.REPORTS)
    for number, namespace in enumerate(["bad"] * 20 + ["good"] * 20):
        pod = Pod(ObjectMeta(f"p{number}", namespace, uid=str(number)))
        store.put(POD, pod)
        backlog.put(pod, "unschedulable")
    bench.clock.create_task(backlog.run())
    bench.clock.advance(1.5)
    assert bench.sent == {"bad": REPORTS_AT_ONCE, "good": 20}
    bench.seconds = PROMPT
    bench.clock.advance(30)
    assert bench.sent == {"bad": 20, "good": 20}
