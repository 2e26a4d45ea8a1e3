"""Named background processes, which a later command can find and stop.

Each process inherits a lock on its own PID file, and the kernel drops that lock when the process ends. So a file
that is left from a crash or a reboot is known to be stale, and its PID, by now another program's, is never signalled.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

from lahar_api.errors import UserError

_STOP_SECONDS = 15


def _is_locked(file: TextIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


class Processes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def start(self, name: str, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        if self.pid(name):
            raise UserError(f"{name} already runs")
        pid_path = self.folder / f"{name}.pid"
        for path in (pid_path, self.log(name)):
            path.touch(mode=0o600)
        with pid_path.open("a") as pid_file, self.log(name).open("ab") as log:
            pid_file.truncate(0)  # Before the lock, so that a locked file never holds an old PID.
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._children[name] = subprocess.Popen(
                # It writes its PID itself, so that it can be found even if this process is killed now.
                ["/bin/sh", "-c", 'echo $$ >>"$0" && exec "$@"', pid_path.name, *command],
                cwd=self.folder,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
                umask=0o077,
            )

    def pid(self, name: str) -> int | None:
        """Return the PID, which is also that of its process group, if the process still runs."""
        with contextlib.suppress(FileNotFoundError), (self.folder / f"{name}.pid").open() as pid_file:
            while _is_locked(pid_file):
                if text := pid_file.read():
                    return int(text)
                time.sleep(0.001)  # It is just starting.
        return None

    def running(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.pid") if self.pid(path.stem))

    def send(self, name: str, number: signal.Signals) -> None:
        if pid := self.pid(name):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, number)

    def stop(self, name: str, number: signal.Signals = signal.SIGKILL) -> int | None:
        """Signal the process and wait for its end. Return its exit code, if it was started from here."""
        self.send(name, number)
        deadline = time.monotonic() + _STOP_SECONDS
        while pid := self.pid(name):
            if time.monotonic() > deadline:
                raise UserError(f"{name} (PID {pid}) still runs {_STOP_SECONDS} s after {number.name}")
            time.sleep(0.01)
        child = self._children.pop(name, None)
        return child.wait() if child else None

    def stop_all(self) -> None:
        for name in {*self.running(), *self._children}:
            self.stop(name)

    def last_words(self, name: str) -> str:
        lines = self.log(name).read_text(errors="replace").strip().splitlines()
        return lines[-1].removeprefix(f"{name}: ") if lines else "it logged nothing"
