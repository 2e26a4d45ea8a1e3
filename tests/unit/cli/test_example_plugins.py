"""The example plugins in the commands that need no cluster, as docs/extend/plugins.md runs them."""

import pytest

from tests.e2e.support.commands import call
from tests.unit.scheduler.installing import EXAMPLES, install_examples

CONFIGURATION, JOBS = EXAMPLES / "scheduler.yaml", EXAMPLES / "jobs.yaml"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_examples(tmp_path)[0])


def edited(tmp_path, old, new):
    (path := tmp_path / "scheduler.yaml").write_text(CONFIGURATION.read_text().replace(old, new))
    return path


@pytest.mark.usefixtures("installed")
def test_the_second_job_waits_for_the_first_under_the_quota(tmp_path):
    generous = edited(tmp_path, "gpus: 8", "gpus: 16")
    given = f"--scheduler-conf={CONFIGURATION}", f"--scheduler-conf={generous}"
    assert [each["longest_wait_hours"] for each in call("lahar", "simulate", JOBS, *given, "-o", "json").json] == [2, 0]


@pytest.mark.usefixtures("installed")
def test_an_error_ends_a_simulation_and_names_the_plugin(tmp_path):
    code, _, err = call("lahar", "simulate", JOBS, "--scheduler-conf", edited(tmp_path, "gpus: 8", "gpus: many"))
    assert (code, "plugin namespace-gpus failed" in err, "many" in err) == (1, True, True)


@pytest.mark.usefixtures("installed")
def test_lint_checks_the_arguments(tmp_path):
    assert call("lahar", "lint", CONFIGURATION).code == 0
    code, out, err = call("lahar", "lint", edited(tmp_path, "gpus: 8", "gpu: 8"))
    assert (code, "unexpected keyword argument 'gpu'" in out + err) == (1, True)
