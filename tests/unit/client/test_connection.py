"""What keeps a command from the cluster, in the user's terms."""

import socket

import pytest
import yaml

from lahar_client.connection import in_words
from lahar_kube.errors import ApiError
from tests.e2e.support.commands import call


@pytest.mark.parametrize(("user", "words"), [("system:anonymous", "log in again"), ("ada", "you lack a right")])
def test_no_credentials_are_told_from_a_missing_right(user, words):
    assert words in in_words(ApiError(403, "Forbidden", f'jobs is forbidden: User "{user}" cannot list resource'))


def test_no_cluster_takes_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cluster = {"name": "c", "cluster": {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}}
        contexts = [{"name": "c", "context": {"cluster": "c"}}]
        config = {"current-context": "c", "clusters": [cluster], "contexts": contexts, "users": []}
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        for file, start in (("config", "lahar: cannot reach the cluster"), ("absent", "lahar: no kubeconfig at")):
            code, out, err = call("lahar", "jobs", "--kubeconfig", tmp_path / file)
            assert (code, out, err.count("\n"), err.startswith(start)) == (1, "", 1, True), err
