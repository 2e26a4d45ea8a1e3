"""The writer's order, retries and events. What each change does to a cluster is in tests/e2e/test_sending.py."""

import asyncio
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from lahar_api.kinds import JOB, POD
from lahar_api.meta import Object, ObjectMeta
from lahar_kube.backpressure import BATCH_SECONDS, BEST_PERIOD_SECONDS, Backpressure, Batching
from lahar_kube.changes import After, Delete, Event
from lahar_kube.errors import NO_REPLY, ApiError
from lahar_kube.events import AT_ONCE, BACKLOGS, Recorder
from lahar_kube.lanes import TURN, Lane, Lanes
from lahar_kube.window import Window
from lahar_kube.writer import IN_FLIGHT, SERVER_ERROR_ATTEMPTS, Writer


def named(name):
    return Object(ObjectMeta(name, "ns", uid=name))


def drain(turns):
    return [turns.take() for _ in range(len(turns))]


@pytest.mark.parametrize(("jobs", "pods"), [(1, 10_000), (500, 20), (20, 500)])
def test_a_small_job_is_not_stuck_behind_ten_thousand_writes(jobs, pods):
    turns = Lanes()
    for _ in range(jobs):
        turns.add(Lane.NORMAL, ["big"] * pods)
    turns.take()
    turns.add(Lane.NORMAL, ["small"] * 8)
    order = drain(turns)
    assert order[: 2 * TURN + 8].count("small") == 8
    assert len(order) == 10_007


def test_a_stream_of_small_jobs_does_not_starve_a_big_one():
    turns, sent = Lanes(), []
    turns.add(Lane.NORMAL, ["big"] * 100)
    for _ in range(1000):
        turns.add(Lane.NORMAL, ["small"])
        sent.append(turns.take())
    assert sent.count("big") == 100


def test_urgent_writes_go_first_and_no_lane_starves():
    turns = Lanes()
    for lane in reversed(Lane):
        turns.add(lane, [lane] * 1000)
    first = drain(turns)[:1000]
    counts = [first.count(lane) for lane in Lane]
    assert first[0] is Lane.URGENT
    assert counts == sorted(counts, reverse=True)
    assert counts[Lane.EVENTS] > 0


def apply(changes, answers=None):
    """Return the names sent, those that failed, and the most in flight. `answers` has each name's error codes."""
    sent, flying, most = [], set(), 0

    async def send(change):
        nonlocal most
        name = change.target.metadata.name
        sent.append(name)
        flying.add(name)
        most = max(most, len(flying))
        await asyncio.sleep(0)
        flying.remove(name)
        if codes := (answers or {}).get(name):
            raise ApiError(codes.pop(0), "", "no")

    async def main():
        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        failures = await writer.apply(changes)
        running.cancel()
        return [failure.change.target.metadata.name for failure in failures]

    failed = asyncio.run(main())
    return sent, failed, most


A, B, C = (Delete(POD, named(name)) for name in "abc")
ANSWERS = {
    "what comes after waits": ([After([A], [B])], [429], "aab", ""),
    "a refusal skips only what comes after it": ([After([A], [B]), C], [403], "ca", "a"),
    "a lost reply is sent again": ([A], [NO_REPLY, NO_REPLY, NO_REPLY], "aaaa", ""),
    "a passing server error is retried": ([A], [500], "aa", ""),
    "a lasting server error is handed back": ([A], [500] * 9, "a" * SERVER_ERROR_ATTEMPTS, "a"),
}


@pytest.mark.parametrize(("changes", "codes", "sent", "failed"), ANSWERS.values(), ids=ANSWERS)
def test_answers(changes, codes, sent, failed):
    assert apply(changes, {"a": list(codes)})[:2] == (list(sent), list(failed))


def test_a_server_with_few_seats_is_kept_busy_and_seldom_has_to_refuse():
    seated, answers = 0, []

    async def send(change):
        nonlocal seated
        answers.append(429 if seated == 2 else 200)
        if answers[-1] == 429:
            raise ApiError(429, "TooManyRequests", "no seat")
        seated += 1
        await asyncio.sleep(0.0005)
        seated -= 1

    async def main():
        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        failures = await writer.apply([Delete(POD, named(str(number))) for number in range(500)])
        running.cancel()
        return failures

    assert asyncio.run(main()) == []
    assert answers.count(200) == 500
    assert 0 < answers.count(429) < 50


def test_whoever_waits_for_the_window_goes_before_whoever_has_just_left_it():
    window, order = Window(1), []

    async def send(name, times):
        for _ in range(times):
            await window.enter()
            order.append(name)
            await asyncio.sleep(0)
            window.leave(too_many=False)

    async def main():
        await asyncio.gather(send("backlog", 100), send("retry", 1))

    asyncio.run(main())
    assert order.index("retry") == 1


def test_the_first_internal_error_is_a_rise_that_an_alert_can_see():
    def counted():
        return REGISTRY.get_sample_value("lahar_internal_errors_total", {"part": "writer"})

    async def send(change):
        raise KeyError("a fault of Lahar's")

    async def main():
        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        await writer.apply([A])
        running.cancel()

    before = counted()
    asyncio.run(main())
    assert counted() == before + 1


def test_requests_in_flight_are_bounded():
    sent, _, most = apply([Delete(POD, named(str(number))) for number in range(200)])
    assert (len(sent), most) == (200, IN_FLIGHT)


def test_events_are_merged_and_those_on_pods_give_way():
    async def main():
        written = asyncio.Queue()

        async def send(change):
            written.put_nowait((change.body["involvedObject"]["name"], change.body["count"]))
            return True

        recorder = Recorder(send, Backpressure())
        for number in range(5000):
            recorder.record(Event(POD, named(f"pod-{number}"), "Scheduled", "assigned"))
        for _ in range(3):
            recorder.record(Event(JOB, named("job"), "Started", "started"))
        running = asyncio.create_task(recorder.run())
        events = [await written.get() for _ in range(1 + BACKLOGS[-1])]
        running.cancel()
        return events

    assert asyncio.run(main()) == [("job", 3), *((f"pod-{number}", 1) for number in range(5000 - BACKLOGS[-1], 5000))]


@pytest.mark.parametrize(("held", "expected"), [(False, AT_ONCE), (True, 1)])
def test_events_go_several_at_once_unless_they_have_to_make_way(held, expected):
    async def main():
        sent = asyncio.Queue()

        async def send(change):
            sent.put_nowait(change)
            await asyncio.Future()

        recorder = Recorder(send, SimpleNamespace(holds_reports=lambda now: held))
        for number in range(100):
            recorder.record(Event(JOB, named(f"job-{number}"), "Started", "started"))
        running = asyncio.create_task(recorder.run())
        await sent.get()
        running.cancel()
        return 1 + sent.qsize()

    assert asyncio.run(main()) == expected


BINDS = {
    "quick binds": (0.004, 5, 0, False),
    "binds that are slower than the best, and still quick": (0.015, 5, 0, False),
    "one slow gang": (0.05, 0.1, 0, False),
    "a slow burst": (0.05, 5, 0, True),
    "a burst that is over": (0.05, 5, 1, False),
    "backpressure that does not end": (0.05, 70, 0, False),
}


@pytest.mark.parametrize(("each", "lasting", "ago", "waits"), BINDS.values(), ids=BINDS)
def test_reports_make_way_while_binds_are_slow(each, lasting, ago, waits):
    backpressure = Backpressure()
    backpressure.note_write(0.003, now=0)
    for step in range(int(lasting * 100)):
        backpressure.note_bind(each, now=step / 100)
    delays = [backpressure.delay(Lane.REPORTS, now=lasting + ago) for _ in range(2)]
    assert (delays[0], delays[1] > 0) == (0, waits)


@pytest.mark.parametrize(("first", "then", "lasts"), [(0.05, 0.015, True), (0.05, 0.005, False), (0.015, 0.015, False)])
def test_backpressure_ends_at_a_quicker_pace_than_it_begins(first, then, lasts):
    backpressure = Backpressure()
    backpressure.note_write(0.003, now=0)
    for step in range(400):
        backpressure.note_bind(first if step < 200 else then, now=step / 100)
    assert backpressure.holds_reports(now=4) == lasts


def test_work_waits_for_its_batch_only_under_backpressure_and_batches_do_not_end_that():
    backpressure = Backpressure()
    batching = Batching(backpressure)
    assert [batching.delay(now=step / 100) for step in range(3)] == [0, 0, 0]
    backpressure.note_write(0.003, now=0)
    for step in range(100):
        backpressure.note_bind(0.05, now=step / 100)
    now, waits = 1, []
    for _ in range(10):
        waits.append(batching.delay(now))
        now += waits[-1] + 0.05
        backpressure.note_bind(0.05, now)
    assert waits == pytest.approx([0, *[BATCH_SECONDS - 0.05] * 9])
    assert [batching.delay(now + 1 + step / 100) for step in range(3)] == [0, 0, 0]


def test_gangs_that_come_one_by_one_are_no_backpressure():
    backpressure = Backpressure()
    backpressure.note_write(0.003, now=0)
    for gang in range(10):
        for _ in range(8):
            backpressure.note_bind(0.05, now=gang * 0.3)
        assert not backpressure.holds_reports(now=gang * 0.3)


@pytest.mark.parametrize(("periods", "lasts"), [(1, True), (2, False)])
def test_an_api_server_that_has_become_slower_for_good_is_no_backpressure(periods, lasts):
    backpressure = Backpressure()
    backpressure.note_write(0.003, now=0)
    for period in range(1, periods + 1):
        began = period * (BEST_PERIOD_SECONDS + 1)
        for step in range(100):
            backpressure.note_bind(0.05, now=began + step / 100)
    assert backpressure.holds_reports(now=began + 1) == lasts
