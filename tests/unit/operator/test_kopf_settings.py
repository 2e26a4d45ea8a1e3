import logging

from lahar_operator.kopf_settings import REPEAT_SECONDS, RepeatFilter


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
