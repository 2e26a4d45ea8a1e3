import re
from pathlib import Path

import pytest

from lahar_api.annotations import KEYS
from lahar_api.durations import parse_duration
from lahar_api.run_times import parse_run_time

ROOT = Path(__file__).parents[3]


def test_every_key_that_the_code_spells_out_is_in_the_table():
    sources = [path.read_text() for path in ROOT.glob("*/lahar*/**/*.py")]
    # A version, as in an apiVersion, is no key.
    spelt = {key for text in sources for key in re.findall(r'"(lahar\.sh/(?!v\d)[\w-]+)"', text)}
    assert spelt
    assert spelt <= KEYS.keys()


@pytest.mark.parametrize(("text", "hours"), [("7d", 168), ("1d12h", 36), ("1.5d", 36), ("2h", 2)])
def test_lahars_own_durations_take_days(text, hours):
    assert parse_run_time(text) == hours * 3600


def test_a_duration_that_go_clients_read_takes_no_days_and_says_what_to_write():
    with pytest.raises(ValueError, match="write 36h"):
        parse_duration("1d12h")
