"""A record is one line, whatever a user put into it."""

import json
import logging

from lahar_server.logs import JsonFormat, TextFormat

MESSAGE = "Job a/b: Aborted: one\ntwo\x1b[2J"
RECORD = logging.makeLogRecord({"msg": MESSAGE, "levelname": "INFO", "created": 0, "fields": {"object": "a/b"}})


def test_text():
    assert TextFormat().format(RECORD) == r"1970-01-01T00:00:00.000Z INFO    Job a/b: Aborted: one\ntwo\x1b[2J"


def test_json():
    [line] = JsonFormat().format(RECORD).splitlines()
    assert json.loads(line) == {
        "time": "1970-01-01T00:00:00.000Z",
        "level": "info",
        "message": MESSAGE,
        "object": "a/b",
    }
