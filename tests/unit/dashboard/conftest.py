import pytest

from tests.unit.dashboard.afternoon import busy_afternoon
from tests.unit.dashboard.browsing import Served, browser


@pytest.fixture(scope="package")
def _browser():
    with browser() as opened:
        yield opened


@pytest.fixture
def page(_browser):
    _browser.emulate()
    return _browser


@pytest.fixture(scope="package")
def afternoon():
    """The store and its time. No test may change it."""
    return busy_afternoon()


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **keywords):
        started.append(Served(*arguments, **keywords))
        return started[-1]

    yield start
    for served in started:
        served.close()
