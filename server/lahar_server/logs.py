"""The log: one line for each record, as text or as JSON."""

import json
import logging
from datetime import UTC, datetime

# Names and messages come from users, and must not be able to forge a line or steer a terminal.
_VISIBLE = {code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}


class TextFormat(logging.Formatter):
    """A record with `extra={"as_json": True}` is for programs, and so is JSON here too."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        if getattr(record, "as_json", False):
            return JsonFormat().format(record)
        return f"{_time(record)} {record.levelname:<7} {record.message.translate(_VISIBLE)}"


class JsonFormat(logging.Formatter):
    """A record's `extra={"fields": {...}}` become keys of their own."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname.lower(), "message": record.getMessage()}
        line |= getattr(record, "fields", {})
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def start_logging(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormat() if as_json else TextFormat())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(capture=True)
    # Each job is worth a few lines, and no line shows its thread, process or place in the source.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # The documented switch.


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
