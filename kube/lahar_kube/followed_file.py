"""A configuration file that is read at the start and again whenever it changes."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from prometheus_client import Gauge

from lahar_api.errors import UserError

log = logging.getLogger(__name__)

T = TypeVar("T")

VALID = Gauge("lahar_configuration_valid", "0 while a file is refused and its last good version holds.", ["name"])

POLL_SECONDS = 0.25
MAX_BYTES = 1 << 20  # What a ConfigMap holds.


class FollowedFile(Generic[T]):
    """`parse` raises UserError or ValueError. A bad file is a UserError at the start; later the last good one holds."""

    def __init__(self, name: str, path: Path, parse: Callable[[bytes], T]) -> None:
        self._name = name
        self._path = path
        self._parse = parse
        self._content = self._read()
        self.value = self._understand(self._content)
        VALID.labels(name).set(1)

    async def follow(self, on_change: Callable[[T], None]) -> None:
        """Compare the content, which also sees a ConfigMap's swap of symbolic links."""
        seen = self._content
        while True:
            await asyncio.sleep(POLL_SECONDS)
            before, seen = seen, self._read()
            # Only what has stood still for a moment: an editor empties a file before it fills it.
            if seen == before and self._take_up(seen):
                on_change(self.value)

    def _take_up(self, content: bytes | str) -> bool:
        """Tell whether there is a new value."""
        if content == self._content:
            return False
        self._content = content
        try:
            self.value = self._understand(content)
        except UserError as error:
            log.error("%s; the last good version stays in force", error)
            VALID.labels(self._name).set(0)
            return False
        log.info("Loaded the %s configuration from %s", self._name, self._path)
        VALID.labels(self._name).set(1)
        return True

    def _read(self) -> bytes | str:
        """Return the content, or why there is none."""
        try:
            with self._path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            return error.strerror or str(error)
        return content if len(content) <= MAX_BYTES else "it is larger than 1 MiB"

    def _understand(self, content: bytes | str) -> T:
        try:
            if isinstance(content, str):
                raise UserError(content)
            return self._parse(content)
        except (UserError, ValueError) as error:
            raise UserError(f"cannot use the {self._name} configuration {self._path}: {error}") from error
