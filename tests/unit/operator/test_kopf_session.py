import pytest

from lahar_api.kinds import COMMAND, CRON_JOB, JOB
from lahar_operator.kopf_session import kinds_missing


def groups(*kinds):
    return {"groups": [{"versions": [{"groupVersion": kind.api_version}]} for kind in kinds]}


DISCOVERY = {
    "every group": ("/apis", groups(JOB, COMMAND), []),
    "a group is missing": ("/apis", groups(JOB), [COMMAND]),
    "behind a gateway's path": ("/clusters/a/apis", groups(COMMAND), [JOB, CRON_JOB]),
    "a kind is missing": (f"/apis/{JOB.api_version}", {"resources": [{"name": "jobs"}]}, [CRON_JOB]),
    "a group with no kinds yet": (f"/apis/{COMMAND.api_version}", {"resources": None}, [COMMAND]),
    "another group": ("/api/v1", {"resources": [{"name": "pods"}]}, []),
    "the core versions": ("/api", {"versions": ["v1"]}, []),
}


@pytest.mark.parametrize(("path", "reply", "missing"), DISCOVERY.values(), ids=DISCOVERY)
def test_kinds_that_discovery_leaves_out(path, reply, missing):
    assert kinds_missing([JOB, CRON_JOB, COMMAND], path, reply) == missing
