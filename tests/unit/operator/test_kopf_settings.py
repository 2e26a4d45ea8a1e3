import asyncio
import logging
import sys

import kopf
import pytest
import uvloop
from kopf._cogs.clients import watching

from lahar_operator.kopf_settings import REPEAT_SECONDS, RepeatFilter, is_no_false_alarm


def test_an_outage_is_one_line_a_minute_and_hides_no_other_error():
    repeats = RepeatFilter()

    def passes(message, at, name="kopf._cogs.clients.watching"):
        fields = {"name": name, "levelno": logging.ERROR, "msg": message, "created": at}
        return repeats.filter(logging.makeLogRecord(fields))

    retry = "Request attempt #{0} failed; will retry: GET https://cluster/apis/kind-{0} -> 503"
    assert [second for second in range(150) if passes(retry.format(second), second)] == [0, 60, 120]
    assert passes("Handler 'reconcile_job' failed with an exception", 150)
    assert not passes("Handler 'reconcile_job' failed with an exception", 149 + REPEAT_SECONDS)
    assert all(passes("Cannot write", 150, "lahar_operator.controlling") for _ in range(2))


def test_a_watch_that_kopf_leaves_open_at_exit_is_no_error(monkeypatch, caplog):
    async def one_event(**_):
        yield {"type": "ADDED"}

    async def fails_to_close():
        try:
            yield
        finally:
            raise OSError("a real fault")

    async def close_the_inner_generator_first():
        begun, hooks = {}, sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(lambda each: hooks.firstiter(begun.setdefault(each.__name__, each)))
        await anext(watching.infinite_watch(settings=kopf.OperatorSettings(), resource="jobs", namespace=None))
        await anext(fails_to_close())
        await begun["streaming_block"].aclose()
        await asyncio.get_running_loop().shutdown_asyncgens()

    monkeypatch.setattr(watching, "continuous_watch", one_event)
    uvloop.run(close_the_inner_generator_first())
    logged = {str(record.exc_info[1]) for record in caplog.records if record.exc_info and is_no_false_alarm(record)}
    assert logged == {"a real fault"}


@pytest.mark.parametrize(("name", "logged"), [("kopf.activities.authentication", False), ("lahar_kube.writer", True)])
def test_a_standby_stops_without_a_warning(name, logged):
    record = logging.makeLogRecord({"name": name, "msg": "Activity 'log_in' is cancelled. Will escalate."})
    assert is_no_false_alarm(record) == logged
