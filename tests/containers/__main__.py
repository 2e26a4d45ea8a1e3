"""Runs these tests inside namespaces of their own. Where that cannot be done, pytest counts them as skipped."""

import sys
from pathlib import Path

from lahar_sandbox.programs import find_programs
from tests.containers.namespaces import NEEDED_PROGRAMS, obstacle, run_tests

if possible := not obstacle():
    find_programs(NEEDED_PROGRAMS)  # Inside, there is no network to install them from.
sys.exit(run_tests(Path(__file__).parent, inside=possible))
