"""An event loop on which waiting costs nothing: the clock jumps to the next timer."""

import asyncio
import selectors
import time
from unittest import mock

EPOCH = 1_800_000_000.0
_MOST_ITERATIONS_IN_AN_INSTANT = 100_000


class _Jump(selectors.SelectSelector):
    elapsed = 0.0
    _iterations = 0

    def select(self, timeout=None):
        self.elapsed += timeout
        self._iterations = 0 if timeout else self._iterations + 1
        assert self._iterations < _MOST_ITERATIONS_IN_AN_INSTANT, "something runs without ever waiting"
        return []


class Clock(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jump, self._errors = _Jump(), []
        super().__init__(self._jump)
        self.set_exception_handler(lambda _, context: self.fail(context.get("exception") or Exception(context)))

    def time(self):
        return self._jump.elapsed

    def now(self):
        return EPOCH + self.time()

    def run_in_executor(self, executor, function, *arguments):
        """A thread would make runs differ."""
        result = self.create_future()
        result.set_result(function(*arguments))
        return result

    def fail(self, error):
        self._errors.append(error)

    def close(self):
        if not self.is_closed():
            self.run_until_complete(asyncio.sleep(0.001))  # For cancelled tasks to end.
        super().close()

    def advance(self, seconds):
        """Raise the first error of anything that ran meanwhile."""
        with mock.patch.multiple(time, time=self.now, monotonic=self.time):
            self.run_until_complete(asyncio.sleep(seconds))
        if self._errors:
            errors, self._errors = self._errors, []
            raise errors[0]
