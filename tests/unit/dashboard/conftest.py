import pytest

from tests.unit.dashboard.browsing import Served


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **keywords):
        started.append(Served(*arguments, **keywords))
        return started[-1]

    yield start
    for served in started:
        served.close()
