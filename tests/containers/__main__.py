"""Runs these tests inside namespaces of their own. Where that cannot be done, pytest counts them as skipped."""

import os
import sys
from pathlib import Path

from lahar_sandbox.programs import find_programs
from tests.containers.namespaces import NEEDED_PROGRAMS, UNSHARE, obstacle

command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).parent), *sys.argv[1:]]
if not obstacle():
    find_programs(NEEDED_PROGRAMS)  # Inside, there is no network to install them from.
    # The shell stays as the first process, to reap the orphans.
    command = [*UNSHARE, "sh", "-c", '"$@"; exit $?', "sh", *command]
os.execvp(command[0], command)
