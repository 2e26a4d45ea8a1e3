import asyncio

import pytest
import yaml

from lahar_api.errors import UserError
from lahar_api.kinds import JOB_FLOW
from lahar_cli.vcctl import actions
from lahar_client.connection import Connection
from lahar_kube.errors import ApiError
from tests.e2e.support.workflows import job_flow, step


def test_a_refused_deletion_does_not_stop_the_rest_of_the_file(tmp_path, monkeypatch, capsys):
    async def delete_named(connection, kind, name):
        if name == "a":
            raise ApiError(403, "Forbidden", 'a is forbidden: User "ada" cannot delete it')

    monkeypatch.setattr(actions, "delete_named", delete_named)
    (tmp_path / "f").write_text(yaml.safe_dump_all(job_flow(name, step("s")) for name in "ab"))
    with pytest.raises(UserError, match="you lack a right"):
        asyncio.run(actions.delete_from_file(Connection(None, "ns", print), JOB_FLOW, str(tmp_path / "f")))
    assert capsys.readouterr().out == "Deleted JobFlow: ns/b\n"
